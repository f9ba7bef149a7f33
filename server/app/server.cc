#include "server/app/server.h"

#include <grpcpp/health_check_service_interface.h>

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
#include "server/telemetry/process.h"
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
      .forget_plans = [this](std::string_view prefix) {
        executor_.ForgetPlans(prefix);
      }};
  ABSL_ASSIGN_OR_RETURN(
      repository_, Repository::Open(std::move(repository), metrics_),
      _.SetPrepend() << "--model-repository=" << options_.model_repository
                     << ": ");
  dispatcher_.emplace(Methods(),
                      rpc::Dispatcher::Options{MaxMessageBytes(options_),
                                               options_.transfer_timeout,
                                               tokens_ ? &*tokens_ : nullptr},
                      executor_.scheduler(), executor_.budget(), metrics_);
  ABSL_ASSIGN_OR_RETURN(grpc_, Listen(options_, *dispatcher_));
  ReportHealth();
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
    ReportHealth();
    LOG(INFO) << "ready, with " << options_.executor.threads
              << " workers and a memory budget of "
              << (options_.executor.memory_budget >> 20) << " MiB";
  }
  ReportHealth();
  dispatcher_->Sweep();
  const Clock::time_point now = Clock::now();
  trimmer_.Tick(now, dispatcher_->activity());
  if (tokens_ && now - tokens_read_ >= 1s) {
    const absl::Status before = std::exchange(token_status_, ReloadTokens());
    LOG_IF(ERROR, !token_status_.ok() && token_status_ != before)
        << token_status_.message() << "; keeping the previous tokens";
  }
  return absl::OkStatus();
}

Clock::duration Server::tick_interval() const {
  if (starting()) return 2ms;
  if (dispatcher_->reads_waiting() > 0) return rpc::ReadGate::kSilence;
  return dispatcher_->open_calls() > 0 ? 100ms : 250ms;
}

void Server::Unready() {
  phase_ = Phase::kStopping;
  ReportHealth();
}

void Server::Drain() {
  executor_.scheduler().StopDelaying();
  dispatcher_->Drain();
}

bool Server::IsDrained() const {
  return dispatcher_->open_calls() == 0 && UndeliveredBytes() == 0;
}

bool Server::live() {
  return options_.stall_timeout == 0s ||
         executor_.scheduler().stalled_for() < options_.stall_timeout;
}

rpc::Methods Server::Methods() {
  rpc::Methods methods;
  native_.AddMethods(methods);
  shared_memory_.AddMethods(methods);
  rpc::oip::AddInferMethods(executor_, *repository_, shared_memory_, metrics_,
                            methods);
  rpc::oip::AddControlMethods(*repository_, options_.allow_model_control,
                              methods);
  rpc::oip::AddMetadataMethods(
      *repository_,
      {[this] { return live(); }, [this] { return ready(); },
       options_.shared_memory},
      methods);
  rpc::AddReflection({v1::RunRequest::descriptor()->file(),
                      inference::ModelInferRequest::descriptor()->file()},
                     methods);
  return methods;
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
  tokens_read_ = Clock::now();
  ABSL_RETURN_IF_ERROR(tokens_->Reload()).SetPrepend()
      << "--token-file=" << options_.token_file << ": ";
  return absl::OkStatus();
}

void Server::ReportHealth() {
  const bool serving = ready();
  if (std::exchange(reported_ready_, serving) == serving) return;
  for (const char* service :
       {"", "tensord.v1.TensorService", "inference.GRPCInferenceService"}) {
    grpc_->GetHealthCheckService()->SetServingStatus(service, serving);
  }
}

}  // namespace tensord
