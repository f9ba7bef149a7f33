#include "server/app/flags.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <string>

#include "CLI/CLI.hpp"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "base/quote.h"
#include "server/runtime/scheduler/machine.h"

namespace tensord {
namespace {

constexpr int64_t kMiB = 1 << 20;

// Also as Kubernetes writes them: "512Mi".
std::optional<int64_t> ParseSize(const std::string& text) {
  static const std::map<std::string, double> kUnits = {
      {"", 1},        {"k", 1e3},     {"m", 1e6},
      {"g", 1e9},     {"t", 1e12},    {"ki", 0x1p10},
      {"mi", 0x1p20}, {"gi", 0x1p30}, {"ti", 0x1p40}};
  double number = 0;
  const auto [rest, error] =
      std::from_chars(text.data(), text.data() + text.size(), number);
  const std::string suffix =
      absl::AsciiStrToLower(absl::StripLeadingAsciiWhitespace(rest));
  const auto unit = kUnits.find(std::string(absl::StripSuffix(suffix, "b")));
  if (error != std::errc() || unit == kUnits.end() ||
      !(number >= 0 && number * unit->second < 0x1p62)) {
    return std::nullopt;
  }
  return static_cast<int64_t>(number * unit->second);
}

// Values are checked as they are stored: CLI11 would silently skip a variable
// that fails one of its validators.
class Flags {
 public:
  explicit Flags(CLI::App& app) : app_(app) {}

  CLI::Option* Text(const std::string& name, const std::string& type,
                    std::string& value, const std::string& help) {
    return Add(name, type, value, help, "", [&value](const std::string& text) {
      value = text;
      return true;
    });
  }

  void Switch(const std::string& name, bool& value, const std::string& help) {
    app_.add_flag(name, value, help)->envname(Variable(name));
  }

  void Count(const std::string& name, int& value, int most,
             const std::string& help) {
    Add(name, "N", absl::StrCat(value), help,
        absl::StrCat("a whole number from 1 to ", most),
        [&value, most](const std::string& text) {
          return absl::SimpleAtoi(text, &value) && value >= 1 && value <= most;
        });
  }

  void Size(const std::string& name, int64_t& value, int64_t most,
            const std::string& help) {
    Add(name, "SIZE", "", help,
        absl::StrCat("a size from 1KiB to ", most / kMiB,
                     "MiB, such as 256MiB"),
        [&value, most](const std::string& text) {
          value = ParseSize(text).value_or(0);
          return value >= 1024 && value <= most;
        });
  }

  // A count that may be written as 5e10.
  void LargeCount(const std::string& name, int64_t& value,
                  const std::string& help) {
    Add(name, "N", absl::StrCat(value), help,
        "a number from 1 to 1e18, such as 5e10",
        [&value](const std::string& text) {
          double number = 0;
          if (!absl::SimpleAtod(text, &number) ||
              !(number >= 1 && number <= 1e18)) {
            return false;
          }
          value = static_cast<int64_t>(number);
          return true;
        });
  }

  void Duration(const std::string& name, Clock::duration& value,
                const std::string& help) {
    Add(name, "TIME", absl::FormatDuration(absl::FromChrono(value)), help,
        "a duration from 0 to 24h with a unit, such as 20ms",
        [&value](const std::string& text) {
          absl::Duration parsed;
          if (!absl::ParseDuration(text, &parsed)) return false;
          value = absl::ToChronoNanoseconds(parsed);
          return parsed >= absl::ZeroDuration() && parsed <= absl::Hours(24);
        });
  }

  // The first of `names` is the default. They are in the order of the enum.
  template <typename Enum>
  void Choice(const std::string& name, Enum& value,
              const std::vector<std::string>& names, const std::string& help) {
    const std::string list = CLI::detail::join(names, "|");
    Add(name, list, names[0], help, "one of " + list,
        [&value, names](const std::string& text) {
          const auto found =
              std::ranges::find(names, absl::AsciiStrToLower(text));
          if (found != names.end()) {
            value = static_cast<Enum>(found - names.begin());
          }
          return found != names.end();
        });
  }

  static std::string Variable(const std::string& name) {
    return "TENSORD_" + absl::AsciiStrToUpper(
                            absl::StrReplaceAll(name.substr(2), {{"-", "_"}}));
  }

 private:
  CLI::Option* Add(const std::string& name, const std::string& type,
                   const std::string& initial, const std::string& help,
                   const std::string& rule,
                   const std::function<bool(const std::string&)>& store) {
    const auto parse = [=](const std::string& text) {
      if (!store(std::string(absl::StripAsciiWhitespace(text)))) {
        throw CLI::ValidationError(name,
                                   absl::StrCat(Quote(text), " is not ", rule));
      }
    };
    // The last wins, so that a deployment can append overrides.
    return app_.add_option_function<std::string>(name, parse, help)
        ->type_name(type)
        ->default_str(initial)
        ->envname(Variable(name))
        ->take_last();
  }

  CLI::App& app_;
};

void Declare(CLI::App& app, ServerOptions& options) {
  Flags flags(app);
  const auto group = [&](const char* name) {
    app.option_defaults()->group(name);
  };

  group("Addresses");
  app.add_option("--listen", options.listen,
                 "gRPC: HOST:PORT or unix:PATH; repeatable")
      ->type_name("ADDRESS")
      ->default_str(options.listen[0])
      ->delimiter(',')
      ->envname(Flags::Variable("--listen"));
  flags.Text("--http-listen", "HOST:PORT", options.http_listen,
             "HTTP: inference, embeddings and reranking; off by default");
  flags.Text("--metrics-listen", "HOST:PORT", options.metrics_listen,
             "HTTP: /metrics, /healthz and /readyz");

  group("Models");
  flags.Text(
      "--model-repository", "PATH", options.model_repository,
      "A folder of ONNX files, TFLite files and hub folders, or one of them");
  flags.Text("--model-name", "NAME", options.model_name,
             "The name of a lone model");
  flags.Text(
      "--hub-file", "NAME", options.hub_file,
      "The ONNX file to prefer in a hub folder, such as model_quantized.onnx");
  flags.Switch("--scaled-jpeg", options.image.scaled_jpeg,
               "Decode a large JPEG at a fraction of its size; faster, and "
               "changes pixels a little");
  flags.Switch("--require-models", options.require_models,
               "Exit at start-up if any model fails to load");
  flags.Switch("--allow-model-control", options.allow_model_control,
               "Let clients load and unload models");
  flags.Duration("--repository-poll", options.repository_poll,
                 "How often to look for changed models; 0 for never");

  group("Work and memory");
  Executor::Options& executor = options.executor;
  flags.Count("--threads", executor.threads, 1024,
              "Workers; by default the CPU quota");
  flags.Choice("--kernels", executor.backend,
               {"auto", "onednn", "simd", "reference"},
               "Prefer these kernels wherever they are exact");
  flags.Count("--max-batch-size", executor.batch.max_size, 1024,
              "Requests in one dispatch");
  flags.Duration("--max-batch-delay", executor.batch.max_delay,
                 "How long a free worker waits for a fuller batch");
  flags.Size("--max-tensor-size", executor.limits.max_tensor_bytes, 2040 * kMiB,
             "Of any tensor; by default 256MiB, or half the budget if less");
  flags.LargeCount("--max-image-pixels", options.image.max_pixels,
                   "Of one image file");
  flags.LargeCount("--max-work", executor.limits.max_work,
                   "Of a request, in elements or 32 multiply-adds");
  flags.Size(
      "--memory-limit", executor.memory_limit, kMiB << 24,
      "For models and requests; by default the container's or machine's");
  flags.Size("--memory-budget", executor.memory_budget, kMiB << 24,
             "For the tensors of all requests; by default a third of the "
             "memory limit");
  flags.Switch("--shared-memory", options.shared_memory,
               "Let callers on this machine pass tensors in shared memory");

  group("Access");
  CLI::Option* cert = flags.Text("--tls-cert", "FILE", options.tls.certificate,
                                 "The server's certificate chain, PEM");
  CLI::Option* key =
      flags.Text("--tls-key", "FILE", options.tls.key, "Its private key, PEM");
  cert->needs(key);
  key->needs(cert);
  flags
      .Text("--tls-client-ca", "FILE", options.tls.client_ca,
            "Require client certificates from this authority")
      ->needs(cert);
  flags.Text("--token-file", "FILE", options.token_file,
             "Require one of these bearer tokens, one a line");

  group("Connections and lifecycle");
  flags.Count("--max-connections", options.max_connections, 1 << 20,
              "Open connections, for gRPC and for HTTP each");
  flags.Duration("--max-connection-age", options.max_connection_age,
                 "Ask clients to reconnect after this; 0 for never");
  flags.Duration("--transfer-timeout", options.transfer_timeout,
                 "To receive or send one message; 0 for no limit");
  flags.Duration("--stall-timeout", options.stall_timeout,
                 "Report unhealthy when every worker is this long on one "
                 "batch; 0 for never");
  flags.Duration("--drain-delay", options.drain_delay,
                 "After SIGTERM, keep serving this long while unready");
  flags.Duration("--drain-timeout", options.drain_timeout,
                 "Then finish what was admitted within this");
  flags.Choice("--log-format", options.log_format, {"text", "json"},
               "Of the log on standard error");
}

}  // namespace

std::variant<ServerOptions, int> ParseFlags(int argc, const char* const* argv) {
  const CgroupLimits limits = ReadCgroupLimits();
  ServerOptions options;
  options.executor.threads = UsableCpus(limits);
  options.executor.memory_limit = UsableMemory(limits);

  CLI::App app("A CPU inference server for ONNX, TFLite and hub folders.",
               "tensord");
  app.set_version_flag("--version", "tensord " TENSORD_VERSION);
  app.footer(
      "Example: tensord --listen=0.0.0.0:8001 --model-repository=models");
  Declare(app, options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (app.count("--memory-budget") == 0) {
    options.executor.memory_budget = options.executor.memory_limit / 3;
  }
  if (app.count("--max-tensor-size") == 0) {
    int64_t& bytes = options.executor.limits.max_tensor_bytes;
    bytes = std::min(bytes, options.executor.memory_budget / 2);
  }
  return options;
}

}  // namespace tensord
