// The least that a gRPC server can do with a request: send it back unread.
//
//   floor_server ADDRESS [--copy]
//
// A RunRequest reads as a RunResponse whose output is the input, so tensorctl
// drives this as it does tensord. With --copy the message is first gathered
// into one block, as it must be for any server that computes on it.

#include <malloc.h>

#include <climits>
#include <memory>
#include <string_view>

#include "grpcpp/impl/server_callback_handlers.h"
#include "grpcpp/impl/service_type.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/byte_buffer.h"

namespace {

using grpc::ByteBuffer;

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

 private:
  static grpc::Status Answer(const ByteBuffer& request, bool copy,
                             ByteBuffer& reply) {
    if (!copy) {
      reply = request;
      return grpc::Status::OK;
    }
    grpc::Slice block;
    grpc::Status status = request.DumpToSingleSlice(&block);
    reply = ByteBuffer(&block, 1);
    return status;
  }
};

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  // Freed pages stay mapped, and are not faulted in again.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, INT_MAX);
  mallopt(M_ARENA_MAX, 1);

  Echo echo(argc > 2 && std::string_view(argv[2]) == "--copy");
  const std::unique_ptr<grpc::Server> server =
      grpc::ServerBuilder()
          .AddListeningPort(argv[1], grpc::InsecureServerCredentials())
          .SetMaxReceiveMessageSize(INT_MAX)
          .AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0)
          .AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 << 20)
          .RegisterService(&echo)
          .BuildAndStart();
  if (server == nullptr) return 1;
  server->Wait();
}
