#include "server/telemetry/tracing/tracing.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/log/log.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/quote.h"
#include "opentelemetry/exporters/otlp/otlp_grpc_exporter_factory.h"
#include "opentelemetry/exporters/otlp/otlp_grpc_exporter_options.h"
#include "opentelemetry/sdk/common/global_log_handler.h"
#include "opentelemetry/sdk/trace/batch_span_processor_factory.h"
#include "opentelemetry/sdk/trace/batch_span_processor_options.h"
#include "opentelemetry/sdk/trace/samplers/parent.h"
#include "opentelemetry/sdk/trace/samplers/trace_id_ratio.h"
#include "opentelemetry/sdk/trace/tracer_provider.h"
#include "opentelemetry/trace/context.h"
#include "opentelemetry/trace/propagation/http_trace_context.h"

namespace tensord {
namespace {

namespace otel = ::opentelemetry;
namespace sdk = ::opentelemetry::sdk;

// Both live as long as the process.
sdk::trace::TracerProvider* provider = nullptr;
otel::trace::Tracer* tracer = nullptr;

std::string Variable(const char* name) {
  return absl::AsciiStrToLower(
      absl::StripAsciiWhitespace(absl::NullSafeStringView(std::getenv(name))));
}

bool WantsTraces() {
  const std::string exporter = Variable("OTEL_TRACES_EXPORTER");
  const std::string asked = exporter + Variable("OTEL_EXPORTER_OTLP_ENDPOINT") +
                            Variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT");
  if (asked.empty() || exporter == "none" ||
      Variable("OTEL_SDK_DISABLED") == "true")
    return false;
  std::string protocol = Variable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL");
  if (protocol.empty()) protocol = Variable("OTEL_EXPORTER_OTLP_PROTOCOL");
  const bool ours = (exporter.empty() || exporter == "otlp") &&
                    (protocol.empty() || protocol == "grpc");
  LOG_IF(ERROR, !ours) << "tracing is off: OTEL_TRACES_EXPORTER must be otlp, "
                          "and OTEL_EXPORTER_OTLP_PROTOCOL grpc";
  return ours;
}

// The library does not read these two itself. Null if they are wrong.
std::unique_ptr<sdk::trace::Sampler> MakeSampler() {
  const std::string name = Variable("OTEL_TRACES_SAMPLER"),
                    argument = Variable("OTEL_TRACES_SAMPLER_ARG");
  std::string_view root = name;
  const bool follows_parent =
      name.empty() || absl::ConsumePrefix(&root, "parentbased_");
  double ratio = root == "always_off" ? 0 : 1;
  const bool valid =
      root == "traceidratio"
          ? argument.empty() ||
                (absl::SimpleAtod(argument, &ratio) && ratio >= 0 && ratio <= 1)
          : name.empty() || root == "always_on" || root == "always_off";
  if (!valid) {
    LOG(ERROR) << "tracing is off: OTEL_TRACES_SAMPLER is " << Quote(name)
               << " with the argument " << Quote(argument)
               << ", but must be [parentbased_]always_on, always_off, or "
                  "traceidratio with a number from 0 to 1";
    return nullptr;
  }
  auto sampler = std::make_unique<sdk::trace::TraceIdRatioBasedSampler>(ratio);
  if (!follows_parent) return sampler;
  return std::make_unique<sdk::trace::ParentBasedSampler>(std::move(sampler));
}

sdk::resource::Resource MakeResource(std::string_view version) {
  using sdk::resource::Resource;
  const auto name = otel::nostd::get<std::string>(
      Resource::Create({}).GetAttributes().at("service.name"));
  return Resource::Create(
      {{"service.name", name.starts_with("unknown_service") ? "tensord" : name},
       {"service.version", std::string(version)}});
}

// The library's own would write to standard error, around our log.
class LogBridge final : public sdk::common::internal_log::LogHandler {
  void Handle(sdk::common::internal_log::LogLevel, const char*, int,
              const char* message,
              const sdk::common::AttributeMap&) noexcept override {
    LOG_EVERY_N_SEC(WARNING, 60)
        << "tracing: " << absl::NullSafeStringView(message);
  }
};

otel::nostd::string_view ToOtel(std::string_view text) {
  return {text.data(), text.size()};
}

class Carrier final : public otel::context::propagation::TextMapCarrier {
 public:
  explicit Carrier(const TracedRequest& request) : request_(request) {}

  otel::nostd::string_view Get(
      otel::nostd::string_view key) const noexcept override {
    return ToOtel(key == "traceparent" ? request_.traceparent
                                       : request_.tracestate);
  }
  void Set(otel::nostd::string_view,
           otel::nostd::string_view) noexcept override {}

 private:
  const TracedRequest& request_;
};

// By OpenTelemetry's semantic conventions, and two of our own.
void Describe(const TracedRequest& request, const absl::Status& outcome,
              otel::trace::Span& span) {
  const auto set = [&](const char* key, std::string_view value) {
    if (!value.empty()) span.SetAttribute(key, Printable(value));
  };
  set("tensord.model", request.model);
  set("tensord.request_id", request.id);
  const std::string code = absl::StatusCodeToString(outcome.code());
  if (request.route.empty()) {
    set("rpc.system.name", "grpc");
    set("rpc.method", request.method);
    set("rpc.response.status_code", code);
  } else {
    set("http.request.method", request.method);
    set("http.route", request.route);
    span.SetAttribute("http.response.status_code", request.http_status);
  }
  std::string_view host = request.peer;
  const size_t colon = host.rfind(':');
  if (int port = 0; !host.starts_with("unix") &&
                    absl::SimpleAtoi(host.substr(colon + 1), &port)) {
    span.SetAttribute("client.port", port);
    host =
        absl::StripSuffix(absl::StripPrefix(host.substr(0, colon), "["), "]");
  }
  set("client.address", host);
  if (outcome.ok()) return;
  set("error.type", code);
  span.SetStatus(otel::trace::StatusCode::kError, ToOtel(outcome.message()));
}

struct PhaseSpan {
  Timeline::Stretch extent;
  Clock::duration spent;
};

// One for each stretch. Thousands of texts would flood the exporter's queue
// that way, so a long timeline gets one for each phase, around all its
// stretches.
std::vector<PhaseSpan> SpansOf(const Timeline& timeline) {
  constexpr size_t kMaxSpans = 16;
  const bool join = timeline.stretches().size() > kMaxSpans;
  std::vector<PhaseSpan> spans;
  for (const Timeline::Stretch& stretch : timeline.stretches()) {
    const auto earlier =
        std::ranges::find_if(spans, [&](const PhaseSpan& span) {
          return join && span.extent.phase == stretch.phase;
        });
    PhaseSpan& span = earlier != spans.end()
                          ? *earlier
                          : spans.emplace_back(PhaseSpan{stretch, {}});
    span.extent.end = stretch.end;
    span.spent += stretch.end - stretch.start;
  }
  return spans;
}

}  // namespace

void StartTracing(std::string_view version) {
  std::unique_ptr<sdk::trace::Sampler> sampler =
      WantsTraces() ? MakeSampler() : nullptr;
  if (sampler == nullptr) return;
  sdk::common::internal_log::GlobalLogHandler::SetLogHandler(
      otel::nostd::shared_ptr<sdk::common::internal_log::LogHandler>(
          new LogBridge));
  otel::exporter::otlp::OtlpGrpcExporterOptions options;
  // People write "Authorization", but gRPC takes only lower case.
  for (const auto& [name, value] : std::exchange(options.metadata, {}))
    options.metadata.emplace(absl::AsciiStrToLower(name), value);
  sdk::trace::BatchSpanProcessorOptions batching;
  // With 0 its thread would spin.
  batching.max_export_batch_size =
      std::max<size_t>(batching.max_export_batch_size, 1);
  auto processor = sdk::trace::BatchSpanProcessorFactory::Create(
      otel::exporter::otlp::OtlpGrpcExporterFactory::Create(options), batching);
  provider = new sdk::trace::TracerProvider(
      std::move(processor), MakeResource(version), std::move(sampler));
  tracer = provider->GetTracer("tensord", ToOtel(version)).get();
  LOG(INFO) << "sending traces to " << options.endpoint;
}

bool IsTracing() { return tracer != nullptr; }

void Trace(const TracedRequest& request, const absl::Status& outcome,
           const Timeline& timeline) {
  if (!IsTracing()) return;
  const Clock::time_point now = Clock::now();
  const auto wall = std::chrono::system_clock::now();
  const auto begin = [&](std::string_view name, Clock::time_point start,
                         const otel::trace::SpanContext& parent,
                         otel::trace::SpanKind kind) {
    otel::trace::StartSpanOptions options;
    options.start_system_time = wall - (now - start);
    options.start_steady_time = start;
    options.parent = parent;
    options.kind = kind;
    return tracer->StartSpan(ToOtel(name), options);
  };
  otel::context::Context none;
  const otel::context::Context caller =
      otel::trace::propagation::HttpTraceContext().Extract(Carrier(request),
                                                           none);
  const auto span =
      begin(absl::StrCat(request.method, request.route.empty() ? "" : " ",
                         request.route),
            now - request.age, otel::trace::GetSpan(caller)->GetContext(),
            otel::trace::SpanKind::kServer);
  if (!span->IsRecording()) return;

  Describe(request, outcome, *span);
  span->End({now});  // First, since a full queue drops what comes last.

  constexpr std::string_view kNames[] = {"queue", "decode", "compute"};
  for (const auto& [extent, spent] : SpansOf(timeline)) {
    const auto child =
        begin(kNames[extent.phase], extent.start, span->GetContext(),
              otel::trace::SpanKind::kInternal);
    child->SetAttribute("tensord.seconds",
                        std::chrono::duration<double>(spent).count());
    child->End({extent.end});
  }
}

void FlushTraces(Clock::duration within) {
  if (provider != nullptr)
    provider->ForceFlush(
        std::chrono::duration_cast<std::chrono::microseconds>(within));
}

}  // namespace tensord
