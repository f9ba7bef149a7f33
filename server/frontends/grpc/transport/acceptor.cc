#include "server/frontends/grpc/transport/acceptor.h"

#include <grpc/event_engine/endpoint_config.h>
#include <grpc/event_engine/memory_allocator.h>
#include <grpc/impl/channel_arg_names.h>

#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"

namespace tensord::rpc {
namespace {

namespace engine = ::grpc_event_engine::experimental;

class SocketConfig final : public engine::EndpointConfig {
 public:
  explicit SocketConfig(const grpc::ResourceQuota& quota) : quota_(quota) {}

  std::optional<int> GetInt(std::string_view key) const override {
    // Or a second server would share the port.
    if (key == GRPC_ARG_ALLOW_REUSEPORT) return 0;
    if (key == GRPC_ARG_KEEPALIVE_TIME_MS) return kKeepalive.count();
    return std::nullopt;
  }

  std::optional<std::string_view> GetString(std::string_view) const override {
    return std::nullopt;
  }

  void* GetVoidPointer(std::string_view key) const override {
    return key == GRPC_ARG_RESOURCE_QUOTA ? quota_.c_resource_quota() : nullptr;
  }

 private:
  const grpc::ResourceQuota& quota_;
};

// The listener wants one, but its sockets allocate from the quota.
class NoAllocators final : public engine::MemoryAllocatorFactory {
  engine::MemoryAllocator CreateMemoryAllocator(std::string_view) override {
    return {};
  }
};

}  // namespace

absl::StatusOr<std::unique_ptr<Acceptor>> Acceptor::Start(
    absl::Span<const SocketAddress> addresses, const grpc::ResourceQuota& quota,
    OnAccept on_accept) {
  std::unique_ptr<Acceptor> acceptor(new Acceptor);
  ABSL_ASSIGN_OR_RETURN(
      acceptor->listener_,
      GetDefaultEventEngine()->CreateListener(
          [on_accept = std::move(on_accept)](std::unique_ptr<Endpoint> socket,
                                             engine::MemoryAllocator) {
            on_accept(std::move(socket));
          },
          [&closed = acceptor->closed_](const absl::Status&) {
            closed.Notify();
          },
          SocketConfig(quota), std::make_unique<NoAllocators>()));
  absl::StatusOr<int> port = absl::InvalidArgumentError("it has no address");
  for (const SocketAddress& address : addresses) {
    absl::StatusOr<int> bound = acceptor->listener_->Bind(address);
    if (!port.ok()) port = std::move(bound);
  }
  ABSL_ASSIGN_OR_RETURN(acceptor->port_, std::move(port));
  ABSL_RETURN_IF_ERROR(acceptor->listener_->Start());
  return acceptor;
}

Acceptor::~Acceptor() {
  Stop();
  if (stopped_) closed_.WaitForNotification();
}

void Acceptor::Stop() {
  if (listener_ == nullptr) return;
  listener_.reset();
  stopped_ = true;
}

}  // namespace tensord::rpc
