#include "server/frontends/grpc/transport/endpoint_filter.h"

#include <utility>

namespace tensord::rpc {
namespace {

class FilteredEndpoint final : public Endpoint {
 public:
  FilteredEndpoint(std::shared_ptr<EndpointFilter> filter,
                   const Endpoint& socket)
      : filter_(std::move(filter)),
        peer_(socket.GetPeerAddress()),
        local_(socket.GetLocalAddress()) {}

  ~FilteredEndpoint() override { filter_->Close(); }

  bool Read(EndpointFilter::Callback done, SliceBuffer* bytes,
            ReadArgs args) override {
    return filter_->Read(std::move(done), bytes, args);
  }

  bool Write(EndpointFilter::Callback done, SliceBuffer* bytes,
             WriteArgs args) override {
    return filter_->Write(std::move(done), bytes, std::move(args));
  }

  const EventEngine::ResolvedAddress& GetPeerAddress() const override {
    return peer_;
  }

  const EventEngine::ResolvedAddress& GetLocalAddress() const override {
    return local_;
  }

  std::shared_ptr<TelemetryInfo> GetTelemetryInfo() const override {
    return nullptr;
  }

 private:
  const std::shared_ptr<EndpointFilter> filter_;
  const EventEngine::ResolvedAddress peer_;
  const EventEngine::ResolvedAddress local_;
};

}  // namespace

std::unique_ptr<Endpoint> AsEndpoint(std::shared_ptr<EndpointFilter> filter,
                                     const Endpoint& socket) {
  return std::make_unique<FilteredEndpoint>(std::move(filter), socket);
}

}  // namespace tensord::rpc
