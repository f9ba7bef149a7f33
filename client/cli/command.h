// A command of tensorctl. Commands describe their flags as data, so that only
// command_line.cc compiles the flag parser.

#ifndef TENSORD_CLIENT_CLI_COMMAND_H_
#define TENSORD_CLIENT_CLI_COMMAND_H_

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "client/cpp/options.h"

namespace tensord::client {

struct Flag {
  std::string names;  // "-o,--output"
  std::string value;  // What the help calls the value. Empty for a bool.
  std::string help;
  // Keeps its value if the flag is not given. A vector's flag may be repeated.
  std::variant<bool*, int*, double*, absl::Duration*, std::string*,
               std::vector<std::string>*>
      target;
};

struct Usage {
  std::string name;
  std::string arguments;  // "INPUT STEP..."
  int min_arguments = 0;
  int max_arguments = 0;
  std::string summary;
  std::string details;  // Below the flags, with examples.
  std::vector<Flag> flags;
  int default_attempts = ClientOptions().max_attempts;

  // The target of a flag that, if it is given, lifts `min_arguments`.
  const std::string* min_arguments_unless = nullptr;
};

inline constexpr int kManyArguments = 4096;

using Arguments = absl::Span<const std::string>;

class Command {
 public:
  virtual ~Command() = default;

  // The flags point into this object.
  virtual Usage Describe() = 0;

  // Called once the flags are set, with as many arguments as Describe allows.
  virtual absl::Status Run(const ClientOptions& options,
                           Arguments arguments) = 0;
};

using Commands = std::vector<std::unique_ptr<Command>>;

// pad, reduce, transpose, pool, run and explain.
void AddStepCommands(Commands& commands);

// infer, models and health.
void AddModelCommands(Commands& commands);

// Runs the command that the command line names. Returns the exit status: 0, or
// after one line on standard error, 1 for a failure and 2 for wrong usage.
int RunCommandLine(const Commands& commands, int argc, char** argv);

}  // namespace tensord::client

#endif  // TENSORD_CLIENT_CLI_COMMAND_H_
