// tensord: starts the server, and stops it on SIGTERM or SIGINT.

#include <sys/resource.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <variant>

#include "absl/log/log.h"
#include "absl/time/time.h"
#include "server/app/flags.h"
#include "server/app/heap.h"
#include "server/app/server.h"
#include "server/telemetry/log.h"
#include "server/telemetry/tracing/tracing.h"

namespace tensord {
namespace {

// Made before any thread, so that all leave these signals to Arrives().
class StopSignal {
 public:
  StopSignal() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGTERM);
    sigaddset(&signals_, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  }

  bool Arrives(Clock::duration within) const {
    const timespec timeout = absl::ToTimespec(absl::FromChrono(within));
    return sigtimedwait(&signals_, nullptr, &timeout) > 0;
  }

 private:
  sigset_t signals_;
};

// Each connection and each region takes a descriptor.
void RaiseDescriptorLimit() {
  rlimit limit;
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// Ticks until `end` or a signal.
absl::Status Serve(Server& server, const StopSignal& signal,
                   Clock::time_point end) {
  for (Clock::time_point now = Clock::now(); now < end; now = Clock::now()) {
    if (signal.Arrives(std::min(server.tick_interval(), end - now))) break;
    if (absl::Status status = server.Tick(); !status.ok()) return status;
  }
  return absl::OkStatus();
}

// Does not unwind: the system frees memory faster than we could, and a model
// that is loading need not finish.
[[noreturn]] void Exit(int status) {
  FlushTraces(/*within=*/std::chrono::seconds(1));
  FlushLog(/*within=*/std::chrono::milliseconds(200));
  std::_Exit(status);
}

[[noreturn]] void Run(const ServerOptions& options) {
  KeepHeapPages(options.executor.threads);
  RaiseDescriptorLimit();
  std::signal(SIGPIPE, SIG_IGN);
  const StopSignal signal;
  StartLogging(options.log_format);

  Server server(options);
  absl::Status status = server.Start();
  if (status.ok()) status = Serve(server, signal, Clock::time_point::max());
  if (!status.ok()) {
    LOG(ERROR) << status.message();
    Exit(EXIT_FAILURE);
  }

  server.Unready();
  LOG(INFO) << "stopping";
  Serve(server, signal, Clock::now() + options.drain_delay).IgnoreError();
  const Clock::time_point deadline = Clock::now() + options.drain_timeout;
  server.Drain();
  // A second signal cuts the wait short.
  bool drained = false;
  while (!drained && !signal.Arrives(std::chrono::milliseconds(5)) &&
         Clock::now() < deadline) {
    server.Tick().IgnoreError();
    drained = server.IsDrained();
  }
  LOG(INFO) << (drained ? "stopped" : "stopped, with calls unfinished");
  Exit(EXIT_SUCCESS);
}

}  // namespace
}  // namespace tensord

int main(int argc, char** argv) {
  const auto parsed = tensord::ParseFlags(argc, argv);
  if (const int* status = std::get_if<int>(&parsed)) return *status;
  tensord::Run(std::get<tensord::ServerOptions>(parsed));
}
