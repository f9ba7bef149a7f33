#include "server/app/server.h"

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
#include "server/frontends/grpc/transport/reflection.h"
#include "server/runtime/compiled_model.h"
#include "server/telemetry/log.h"
#include "server/telemetry/process.h"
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
  metrics_.Export("tensord_log_lines_dropped_total",
                  "Lines that the log's reader was too slow for.",
                  DroppedLogLines);
}

absl::Status Server::Start() {
  if (!options_.token_file.empty()) {
    tokens_.emplace(options_.token_file);
    ABSL_RETURN_IF_ERROR(ReloadTokens());
  }
  Repository::Options repository = {
      .path = options_.model_repository,
      .lone_name = options_.model_name,
      .poll_interval = options_.repository_poll,
      .compile =
          [this](std::unique_ptr<const Model> model) {
            auto compiled = CompiledModel::Create(std::move(model), executor_);
            ReturnFreePages();
            return compiled;
          },
      .memory = &executor_.model_memory()};
  ABSL_ASSIGN_OR_RETURN(
      repository_, Repository::Open(std::move(repository), metrics_),
      _.SetPrepend() << "--model-repository=" << options_.model_repository
                     << ": ");
  inference_.emplace(executor_, *repository_, metrics_);
  ABSL_RETURN_IF_ERROR(StartTransport());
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
  const Clock::time_point now = Clock::now();
  trimmer_.Tick(now, transport_->activity());
  if (now - secrets_read_ >= 1s) {
    secrets_read_ = now;
    RotateSecrets();
  }
  return absl::OkStatus();
}

Clock::duration Server::tick_interval() const {
  return starting() ? 2ms : transport_->sweep_interval();
}

void Server::Unready() {
  phase_ = Phase::kStopping;
  transport_->SetServing(false);
}

void Server::Drain() {
  executor_.scheduler().StopDelaying();
  transport_->Drain();
}

bool Server::IsDrained() const {
  return transport_->IsDrained() && UndeliveredBytes() == 0;
}

bool Server::live() {
  return options_.stall_timeout == 0s ||
         executor_.scheduler().stalled_for() < options_.stall_timeout;
}

rpc::Methods Server::Methods() {
  rpc::Methods methods;
  native_.AddMethods(methods);
  shared_memory_.AddMethods(methods);
  rpc::oip::AddInferMethods(*inference_, shared_memory_, methods);
  rpc::oip::AddControlMethods(*repository_, options_.allow_model_control,
                              methods);
  rpc::oip::AddMetadataMethods(
      *inference_,
      {[this] { return live(); }, [this] { return ready(); },
       options_.shared_memory},
      methods);
  rpc::AddReflection({v1::RunRequest::descriptor()->file(),
                      inference::ModelInferRequest::descriptor()->file(),
                      v1::ExplainModelResponse::descriptor()->file()},
                     methods);
  return methods;
}

absl::Status Server::StartTransport() {
  if (!options_.tls.certificate.empty()) {
    ABSL_RETURN_IF_ERROR(tls_.emplace(options_.tls).Reload());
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

absl::Status Server::StartProbes() {
  ABSL_ASSIGN_OR_RETURN(Address address,
                        Address::Parse(options_.metrics_listen));
  if (address.is_unix()) return absl::InvalidArgumentError("not HOST:PORT");
  ABSL_ASSIGN_OR_RETURN(
      probes_, ProbeServer::Start(
                   address.host, address.port,
                   {[this] { return metrics_.Scrape(); },
                    [this] { return live(); }, [this] { return ready(); }}));
  address.port = probes_->port();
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
}

}  // namespace tensord
