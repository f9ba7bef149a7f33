// Sends bytes to the HTTP server over loopback, through parsing, running and
// replying. The models are in the folder that FUZZ_MODELS names.

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include "absl/log/check.h"
#include "absl/log/globals.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "server/frontends/http/api/routes.h"
#include "server/frontends/http/transport/transport.h"
#include "server/runtime/compiled_model.h"

namespace tensord {
namespace {

class HttpServer {
 public:
  HttpServer() {
    absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
    const auto compile = [this](std::unique_ptr<const Model> model) {
      return CompiledModel::Create(std::move(model), executor_);
    };
    const char* const models = std::getenv("FUZZ_MODELS");
    CHECK(models != nullptr);
    repository_ = *Repository::Open(
        {.path = models,
         .load = {&executor_, compile, nullptr, {.max_pixels = 1 << 18}}},
        metrics_);
    while (!repository_->started()) std::this_thread::yield();
    CHECK_EQ(repository_->failed(), 0);
    const InferenceService& service =
        service_.emplace(executor_, *repository_, metrics_);
    const auto yes = [] { return true; };
    http::Routes routes;
    http::AddInferRoutes(service, shared_memory_, routes);
    http::AddEmbeddingRoutes(service, routes);
    http::AddRerankRoutes(service, routes);
    http::AddMetadataRoutes(service, {yes, yes}, routes);
    http::AddSharedMemoryRoutes(shared_memory_, routes);
    http::AddControlRoutes(*repository_, /*allowed=*/false, routes);
    http::Transport& transport = transport_.emplace(
        routes, http::Options{.max_body_bytes = 1 << 20},
        http::Memory{executor_.budget(), executor_.buffers()});
    address_.sin_port =
        htons(transport.Listen({{address(), sizeof(address_)}}).value());
  }

  void Check(std::string_view request) {
    const int connection = socket(AF_INET, SOCK_STREAM, 0);
    // libFuzzer's alarm interrupts a call now and then.
    PCHECK(TEMP_FAILURE_RETRY(
               connect(connection, address(), sizeof(address_))) == 0 ||
           errno == EISCONN);
    TEMP_FAILURE_RETRY(
        send(connection, request.data(), request.size(), MSG_NOSIGNAL));
    shutdown(connection, SHUT_WR);
    std::string reply;
    char part[4096];
    for (ssize_t size; (size = TEMP_FAILURE_RETRY(
                            recv(connection, part, sizeof(part), 0))) > 0;)
      reply.append(part, size);
    close(connection);
    CHECK(!absl::StartsWith(reply, "HTTP/1.1 500")) << reply;
    // A reservation that leaks shows as a timeout.
    while (transport_->connections() > 0 || executor_.budget().reserved() > 0)
      std::this_thread::yield();
  }

 private:
  const sockaddr* address() const {
    return reinterpret_cast<const sockaddr*>(&address_);
  }

  Metrics metrics_;
  Executor executor_{
      {.limits = {.max_tensor_bytes = 1 << 20, .max_work = 1 << 22},
       .memory_budget = 64 << 20},
      metrics_};
  std::unique_ptr<Repository> repository_;
  std::optional<InferenceService> service_;
  protocol::SharedMemory shared_memory_{false, metrics_};
  std::optional<http::Transport> transport_;
  sockaddr_in address_ = {.sin_family = AF_INET,
                          .sin_addr = {htonl(INADDR_LOOPBACK)}};
};

// "LENGTH" in the head stands for that of the body, which few mutations would
// keep right.
void Fuzz(std::string_view bytes) {
  static auto& server = *new HttpServer;
  const size_t end = bytes.find("\r\n\r\n");
  const std::string length =
      absl::StrCat(end == std::string_view::npos ? 0 : bytes.size() - end - 4);
  server.Check(absl::StrReplaceAll(bytes, {{"LENGTH", length}}));
}

}  // namespace
}  // namespace tensord

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensord::Fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
