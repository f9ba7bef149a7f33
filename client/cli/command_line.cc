#include <algorithm>
#include <climits>
#include <cstdio>
#include <optional>
#include <type_traits>

#include "CLI/CLI.hpp"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/cli/command.h"
#include "client/cli/print.h"
#include "client/cpp/file.h"

namespace tensord::client {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

constexpr char kDetails[] = R"(Examples:
  tensorctl pad '[[1,2,3],[4,5,6]]' --begin=1,2 --end=1,2 --value=5
  tensorctl transpose x.npy --perm=1,0 -o y.npy
  tensorctl run images.npy transpose perm=0,3,1,2 pool kind=max window=2,2
  tensorctl --server=unix:/run/tensord.sock models

`tensorctl COMMAND --help` has each command's flags and more examples.)";

// The flags that every command takes, before or after its name.
class ConnectionFlags {
 public:
  std::vector<Flag> Describe() {
    return {
        {"-s,--server", "ADDRESS",
         "HOST:PORT, unix:PATH, or replicas as ipv4:A:PORT,B:PORT. By default "
         "127.0.0.1:8001. For load, also http://HOST:PORT or https://HOST:PORT",
         &options_.address},
        {"--timeout", "DURATION", "Of each call; by default 60s",
         &options_.timeout},
        {"--attempts", "N",
         "Tries of a call while servers are full or away: 1 to 5. By default "
         "5, and 1 for load",
         &options_.max_attempts},
        {"--tls", "", "Use TLS, which the next four flags imply", &use_tls_},
        {"--tls-ca", "FILE", "Trust these authorities, not the system's",
         &tls_.ca_file},
        {"--tls-cert", "FILE", "The client's certificate, for mutual TLS",
         &tls_.cert_file},
        {"--tls-key", "FILE", "Its private key", &tls_.key_file},
        {"--tls-server-name", "NAME",
         "Expect this name in the server's certificate", &tls_.server_name},
        {"--token-file", "FILE",
         "Send its first line that is no # comment as a bearer token",
         &token_file_},
    };
  }

  absl::StatusOr<ClientOptions> ToOptions(const Usage& usage) const {
    ClientOptions options = options_;
    if (options.max_attempts == kNotGiven) {
      options.max_attempts = usage.default_attempts;
    }
    if (use_tls_ ||
        !(tls_.ca_file + tls_.cert_file + tls_.key_file + tls_.server_name)
             .empty()) {
      options.tls = tls_;
    }
    if (token_file_.empty()) return options;
    ABSL_ASSIGN_OR_RETURN(const std::string text, ReadFile(token_file_));
    for (std::string_view line :
         absl::StrSplit(absl::StripPrefix(text, "\xEF\xBB\xBF"), '\n')) {
      options.token = absl::StripAsciiWhitespace(line);
      if (!options.token.empty() && options.token[0] != '#') return options;
    }
    return Invalid(token_file_, ": holds no token");
  }

 private:
  static constexpr int kNotGiven = INT_MIN;

  ClientOptions options_ = {.max_attempts = kNotGiven,
                            .timeout = absl::Seconds(60)};
  bool use_tls_ = false;
  TlsOptions tls_;
  std::string token_file_;
};

CLI::Option* Bind(CLI::App& app, const Flag& flag) {
  const auto bind = [&]<typename T>(T* target) {
    if constexpr (std::is_same_v<T, bool>) {
      return app.add_flag(flag.names, *target);
    } else if constexpr (std::is_same_v<T, absl::Duration>) {
      return app
          .add_option_function<std::string>(
              flag.names,
              [target, name = flag.names](const std::string& text) {
                if (!absl::ParseDuration(text, target) ||
                    *target < absl::ZeroDuration()) {
                  throw CLI::ValidationError(
                      name,
                      Quote(text) + " is not a duration such as 5s or 20ms");
                }
              })
          ->take_last();
    } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      // One at a time, or CLI11 would split a text such as "[a, b]".
      return app
          .add_option_function<std::string>(
              flag.names,
              [target](const std::string& text) { target->push_back(text); })
          ->trigger_on_parse();
    } else {
      return app.add_option(flag.names, *target)->allow_extra_args(false);
    }
  };
  return std::visit(bind, flag.target)
      ->description(flag.help)
      ->type_name(flag.value);
}

// "--tls-ca" may be given as TENSORCTL_TLS_CA.
std::string VariableName(const CLI::Option& option) {
  std::string name = absl::AsciiStrToUpper(option.get_single_name());
  std::ranges::replace(name, '-', '_');
  return "TENSORCTL_" + name;
}

int Fail(int exit_status, std::string_view message) {
  std::fprintf(stderr, "tensorctl: %s\n", Printable(message).c_str());
  return exit_status;
}

std::optional<std::string> FindMistake(const Usage& usage,
                                       Arguments arguments) {
  for (const std::string& argument : arguments) {
    if (argument.size() > 1 && argument[0] == '-' &&
        (argument[1] == '-' || absl::ascii_isalpha(argument[1]))) {
      return absl::StrCat(usage.name, " has no flag ", Quote(argument));
    }
  }
  const std::string* const unless = usage.min_arguments_unless;
  if (arguments.size() < usage.min_arguments && (!unless || unless->empty())) {
    return absl::StrCat(usage.name, " needs ", usage.arguments);
  }
  if (arguments.size() > usage.max_arguments) {
    return absl::StrCat("unexpected argument ",
                        Quote(arguments[usage.max_arguments]));
  }
  return std::nullopt;
}

}  // namespace

int RunCommandLine(const Commands& commands, int argc, char** argv) {
  CLI::App app("The command-line client of tensord.", "tensorctl");
  app.set_version_flag("--version", "tensorctl " TENSORD_VERSION);
  app.footer(kDetails)->require_subcommand(0, 1);
  // Commands inherit this. Their arguments are taken as typed, because CLI11
  // would split a positional "[1,2]" into two.
  app.allow_extras();
  app.get_formatter()->enable_footer_formatting(false);

  ConnectionFlags connection;
  for (const Flag& flag : connection.Describe()) {
    CLI::Option* option = Bind(app, flag);
    option->envname(VariableName(*option));
  }
  std::vector<Usage> usages;
  for (const auto& command : commands) {
    const Usage& usage = usages.emplace_back(command->Describe());
    CLI::App& parser = *app.add_subcommand(usage.name, usage.summary);
    parser.usage(absl::StrCat("Usage: tensorctl ", usage.name, " [OPTIONS] ",
                              usage.arguments));
    parser.footer(usage.details);
    for (const Flag& flag : usage.flags) Bind(parser, flag);
    for (const Flag& flag : connection.Describe()) {
      Bind(parser, flag)->group("");
    }
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    return Fail(kWrongUsage, error.what());
  }
  if (!app.remaining().empty()) {
    return Fail(kWrongUsage, "unknown command or flag " +
                                 Quote(app.remaining()[0]) +
                                 "; see tensorctl --help");
  }
  for (size_t i = 0; i < commands.size(); ++i) {
    const CLI::App& parser = *app.get_subcommand(usages[i].name);
    if (!parser.parsed()) continue;
    const std::vector<std::string> arguments = parser.remaining();
    if (const auto mistake = FindMistake(usages[i], arguments)) {
      return Fail(kWrongUsage, absl::StrCat(*mistake, "; see tensorctl ",
                                            usages[i].name, " --help"));
    }
    const absl::StatusOr<ClientOptions> options =
        connection.ToOptions(usages[i]);
    const absl::Status status =
        options.ok() ? commands[i]->Run(*options, arguments) : options.status();
    if (status.ok()) return 0;
    return Fail(kFailure, status.message().empty()
                              ? status.ToString()
                              : std::string(status.message()));
  }
  std::fputs(app.help().c_str(), stderr);
  return kWrongUsage;
}

}  // namespace tensord::client
