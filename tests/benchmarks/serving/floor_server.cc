// The least that a gRPC server can do with a request: send it back unread.
//
//   floor_server ADDRESS [--copy | --gated]
//
// A RunRequest reads as a RunResponse whose output is the input, so tensorctl
// drives this as it does tensord. With --copy the message is first gathered
// into one block, as it must be for any server that computes on it. With
// --gated it is also read only on request, as it must be for one that bounds
// its memory.

#include <malloc.h>

#include <climits>
#include <memory>
#include <string_view>

#include "grpcpp/generic/callback_generic_service.h"
#include "grpcpp/impl/server_callback_handlers.h"
#include "grpcpp/impl/service_type.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/byte_buffer.h"

namespace {

using grpc::ByteBuffer;

grpc::Status Answer(const ByteBuffer& request, bool copy, ByteBuffer& reply) {
  if (!copy) {
    reply = request;
    return grpc::Status::OK;
  }
  grpc::Slice block;
  grpc::Status status = request.DumpToSingleSlice(&block);
  reply = ByteBuffer(&block, 1);
  return status;
}

// A registered unary method, as generated code makes one: its message arrives
// with the call, which saves a generic service's separate read.
class Echo final : public grpc::Service {
 public:
  explicit Echo(bool copy) {
    AddMethod(new grpc::internal::RpcServiceMethod(
        "/tensord.v1.TensorService/Run", grpc::internal::RpcMethod::NORMAL_RPC,
        nullptr));
    MarkMethodRawCallback(
        0, new grpc::internal::CallbackUnaryHandler<ByteBuffer, ByteBuffer>(
               [copy](grpc::CallbackServerContext* context,
                      const ByteBuffer* request, ByteBuffer* reply) {
                 grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
                 reactor->Finish(Answer(*request, copy, *reply));
                 return reactor;
               }));
  }
};

class GatedEcho final : public grpc::CallbackGenericService {
  class EchoCall final : public grpc::ServerGenericBidiReactor {
   public:
    EchoCall() { StartRead(&request_); }

    void OnReadDone(bool ok) override {
      if (!ok) return Finish(grpc::Status::CANCELLED);
      const grpc::Status status = Answer(request_, /*copy=*/true, reply_);
      request_.Clear();
      StartWriteAndFinish(&reply_, {}, status);
    }

    void OnDone() override { delete this; }

   private:
    ByteBuffer request_;
    ByteBuffer reply_;
  };

  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext*) override {
    return new EchoCall;
  }
};

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  // Freed pages stay mapped, and are not faulted in again.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, INT_MAX);
  mallopt(M_ARENA_MAX, 1);

  const std::string_view mode = argc > 2 ? argv[2] : "";
  Echo echo(mode == "--copy");
  GatedEcho gated;
  grpc::ServerBuilder builder;
  builder.AddListeningPort(argv[1], grpc::InsecureServerCredentials())
      .SetMaxReceiveMessageSize(INT_MAX)
      .AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0)
      .AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 << 20);
  if (mode == "--gated") {
    builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0)
        .AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 64 << 10)
        .RegisterCallbackGenericService(&gated);
  } else {
    builder.RegisterService(&echo);
  }
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr) return 1;
  server->Wait();
}
