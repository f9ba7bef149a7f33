#include <cstdlib>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "client/cli/command.h"
#include "client/cli/load/command.h"

int main(int argc, char** argv) {
  // gRPC logs much of what it also returns, and an error is to be one line.
  absl::InitializeLog();
  absl::SetStderrThreshold(std::getenv("GRPC_VERBOSITY") != nullptr
                               ? absl::LogSeverityAtLeast::kInfo
                               : absl::LogSeverityAtLeast::kFatal);

  tensord::client::Commands commands;
  tensord::client::AddStepCommands(commands);
  tensord::client::AddModelCommands(commands);
  tensord::client::AddLoadCommand(commands);
  return tensord::client::RunCommandLine(commands, argc, argv);
}
