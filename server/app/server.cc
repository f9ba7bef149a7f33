#include "server/app/server.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "inference/inference.pb.h"
#include "server/app/address.h"
#include "server/app/listener.h"
#include "server/app/sockets.h"
#include "server/frontends/grpc/inference/control.h"
#include "server/frontends/grpc/inference/infer.h"
#include "server/frontends/grpc/inference/metadata.h"
#include "server/frontends/grpc/inference/shared_memory.h"
#include "server/frontends/grpc/transport/reflection.h"
#include "server/frontends/http/api/routes.h"
#include "server/runtime/compiled_model.h"
#include "server/serving/ensemble/ensemble.h"
#include "server/telemetry/log.h"
#include "server/telemetry/process.h"
#include "server/telemetry/tracing/tracing.h"
#include "tensord/v1/explain.pb.h"
#include "tensord/v1/tensord.pb.h"

namespace tensord {

using namespace std::chrono_literals;

Server::Server(ServerOptions options)
    : options_(std::move(options)),
      executor_(options_.executor, metrics_),
      trimmer_(executor_.buffers()),
      native_(executor_, metrics_),
      shared_memory_(options_.shared_memory, metrics_) {
  ExportProcessMetrics(metrics_);
  metrics_.Export("tensord_ready", "1 while the server is ready.",
                  [this] { return ready(); });
  metrics_.Export("tensord_http_connections", "Open HTTP connections.",
                  [this] { return http_ ? http_->connections() : 0; });
  metrics_.Export("tensord_http_requests_open",
                  "HTTP requests being received, run or answered.",
                  [this] { return http_ ? http_->open_requests() : 0; });
  metrics_.Export("tensord_log_lines_dropped_total",
                  "Lines that the log's reader was too slow for.",
                  DroppedLogLines);
}

absl::Status Server::Start() {
  StartTracing(TENSORD_VERSION);
  if (!options_.token_file.empty()) {
    tokens_.emplace(options_.token_file);
    ABSL_RETURN_IF_ERROR(ReloadTokens());
  }
  Repository::Options repository = {.path = options_.model_repository,
                                    .lone_name = options_.model_name,
                                    .poll_interval = options_.repository_poll,
                                    .load = Loading()};
  ABSL_ASSIGN_OR_RETURN(
      repository_, Repository::Open(std::move(repository), metrics_),
      _.SetPrepend() << "--model-repository=" << options_.model_repository
                     << ": ");
  inference_.emplace(executor_, *repository_, metrics_);
  ABSL_RETURN_IF_ERROR(StartTransport());
  ABSL_RETURN_IF_ERROR(StartHttp()).SetPrepend()
      << "--http-listen=" << options_.http_listen << ": ";
  ABSL_RETURN_IF_ERROR(StartProbes()).SetPrepend()
      << "--metrics-listen=" << options_.metrics_listen << ": ";
  return Tick();
}

absl::Status Server::Tick() {
  if (starting() && repository_->started()) {
    if (options_.require_models &&
        (repository_->failed() > 0 || repository_->Versions("").empty())) {
      return absl::FailedPreconditionError(absl::StrCat(
          "--require-models: ", repository_->failed(), " failed to load, and ",
          repository_->Versions("").size(), " loaded"));
    }
    phase_ = Phase::kServing;
    transport_->SetServing(ready());
    LOG(INFO) << "ready, with " << options_.executor.threads
              << " workers and a memory budget of "
              << (executor_.budget().capacity() >> 20) << " MiB";
  }
  transport_->SetServing(ready());
  transport_->Sweep();
  if (http_) http_->Sweep();
  probes_->Sweep();
  executor_.scheduler().Expire();
  const Clock::time_point now = Clock::now();
  trimmer_.Tick(now, transport_->activity() + (http_ ? http_->activity() : 0));
  if (now - last_slow_tick_ >= 1s) {
    last_slow_tick_ = now;
    RotateSecrets();
    shared_memory_.Sweep();
  }
  return absl::OkStatus();
}

Clock::duration Server::tick_interval() const {
  if (starting()) return 2ms;
  const Clock::duration interval = transport_->sweep_interval();
  return http_ && http_->open_requests() > 0
             ? std::min<Clock::duration>(interval, 50ms)
             : interval;
}

void Server::Unready() {
  phase_ = Phase::kStopping;
  transport_->SetServing(false);
}

void Server::Drain() {
  executor_.scheduler().StopDelaying();
  transport_->Drain();
  if (http_) http_->Drain();
}

bool Server::IsDrained() const {
  return transport_->IsDrained() && (!http_ || http_->IsDrained()) &&
         UndeliveredBytes() == 0;
}

bool Server::live() {
  return options_.stall_timeout == 0s ||
         executor_.scheduler().stalled_for() < options_.stall_timeout;
}

protocol::ServerState Server::State() {
  return {[this] { return live(); }, [this] { return ready(); },
          options_.shared_memory};
}

LoadOptions Server::Loading() {
  const auto compile = [this](std::unique_ptr<const Model> model) {
    auto compiled = CompiledModel::Create(std::move(model), executor_);
    ReturnFreePages();
    return compiled;
  };
  const auto assemble = [this](const inference::ModelConfig& config,
                               const Repository& repository) {
    return MakeEnsemble(config, repository, executor_);
  };
  return {&executor_, compile, assemble, options_.image, options_.hub_file};
}

http::Routes Server::Routes() {
  http::Routes routes;
  http::AddInferRoutes(*inference_, shared_memory_, routes);
  http::AddEmbeddingRoutes(*inference_, routes);
  http::AddRerankRoutes(*inference_, routes);
  http::AddMetadataRoutes(*inference_, State(), routes);
  http::AddControlRoutes(*repository_, options_.allow_model_control, routes);
  http::AddSharedMemoryRoutes(shared_memory_, routes);
  http::AddProbeRoutes(metrics_, State(), routes);
  return routes;
}

rpc::Methods Server::Methods() {
  rpc::Methods methods;
  native_.AddMethods(methods);
  rpc::oip::AddSharedMemoryMethods(shared_memory_, methods);
  rpc::oip::AddInferMethods(*inference_, shared_memory_, methods);
  rpc::oip::AddControlMethods(*repository_, options_.allow_model_control,
                              methods);
  rpc::oip::AddMetadataMethods(*inference_, State(), methods);
  rpc::AddReflection({v1::RunRequest::descriptor()->file(),
                      inference::ModelInferRequest::descriptor()->file(),
                      v1::ExplainModelResponse::descriptor()->file()},
                     methods);
  return methods;
}

absl::Status Server::StartTransport() {
  if (!options_.tls.certificate.empty()) {
    ABSL_RETURN_IF_ERROR(
        tls_.emplace(options_.tls, TlsCredentials::Protocol::kHttp2).Reload());
  }
  const auto cancel = [this](Cancellation& cancellation) {
    executor_.Cancel(cancellation);
  };
  const rpc::Transport::Options transport = {
      .calls = {.max_message_bytes = MaxMessageBytes(options_),
                .transfer_timeout = options_.transfer_timeout,
                .tokens = tokens_ ? &*tokens_ : nullptr,
                .cancel = cancel},
      .max_connections = options_.max_connections,
      .max_connection_age = options_.max_connection_age,
      .tls = tls_ ? &*tls_ : nullptr,
      .services = {"tensord.v1.TensorService",
                   "inference.GRPCInferenceService"}};
  transport_.emplace(Methods(), transport, executor_.budget(), metrics_);
  return Listen(options_, *transport_);
}

absl::Status Server::StartHttp() {
  if (options_.http_listen.empty()) return absl::OkStatus();
  if (tls_) {
    ABSL_RETURN_IF_ERROR(
        http_tls_.emplace(options_.tls, TlsCredentials::Protocol::kHttp1)
            .Reload());
  }
  const http::Options http = {.workers = options_.executor.threads,
                              .max_connections = options_.max_connections,
                              .max_body_bytes = MaxMessageBytes(options_),
                              .transfer_timeout = options_.transfer_timeout,
                              .max_connection_age = options_.max_connection_age,
                              .tls = http_tls_ ? &*http_tls_ : nullptr,
                              .tokens = tokens_ ? &*tokens_ : nullptr,
                              .cancel = [this](Cancellation& cancellation) {
                                executor_.Cancel(cancellation);
                              }};
  http_.emplace(Routes(), http,
                http::Memory{executor_.budget(), executor_.buffers()});
  ABSL_ASSIGN_OR_RETURN(const Address address,
                        Listen(options_.http_listen, *http_));
  LOG(INFO) << "serving HTTP on " << address.ToString();
  WarnIfOpen(options_, address);
  return absl::OkStatus();
}

absl::Status Server::StartProbes() {
  http::Routes routes;
  http::AddProbeRoutes(metrics_, State(), routes);
  probes_.emplace(std::move(routes),
                  http::Options{.max_connections = 256, .transfer_timeout = 2s},
                  http::Memory{probe_budget_, executor_.buffers()});
  ABSL_ASSIGN_OR_RETURN(const Address address,
                        Listen(options_.metrics_listen, *probes_));
  LOG(INFO) << "serving metrics and probes on http://" << address.ToString();
  return absl::OkStatus();
}

absl::Status Server::ReloadTokens() {
  ABSL_RETURN_IF_ERROR(tokens_->Reload()).SetPrepend()
      << "--token-file=" << options_.token_file << ": ";
  return absl::OkStatus();
}

void Server::RotateSecrets() {
  const auto report = [](const absl::Status& status, absl::Status& previous,
                         std::string_view what) {
    if (std::exchange(previous, status) == status || status.ok()) return;
    LOG(ERROR) << status.message() << "; keeping the previous " << what;
  };
  if (tokens_) report(ReloadTokens(), token_status_, "tokens");
  if (tls_) report(tls_->Reload(), tls_status_, "certificates");
  if (http_tls_) http_tls_->Reload().IgnoreError();  // It has the same files.
}

}  // namespace tensord
