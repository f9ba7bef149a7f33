// The models that are being served, and why the others are not.

#ifndef TENSORD_SERVER_SERVING_REPOSITORY_REPOSITORY_H_
#define TENSORD_SERVER_SERVING_REPOSITORY_REPOSITORY_H_

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "base/std_mutex.h"
#include "server/serving/repository/loader.h"
#include "server/serving/repository/served_model.h"
#include "server/telemetry/metrics.h"

namespace tensord {

// Thread-safe. All reading of files happens on a thread of its own, so no
// method waits for a load. A model that fails to reload keeps serving as it
// was.
class Repository {
 public:
  struct Options {
    std::filesystem::path path;                   // Empty for no models.
    std::string lone_name;                        // See FindModels().
    std::chrono::nanoseconds poll_interval = {};  // 0 for never.
    LoadOptions load;
  };

  struct IndexEntry {
    std::string name;
    std::string version;
    std::string state;  // READY, LOADING or UNAVAILABLE.
    std::string reason;
  };

  using Done = absl::AnyInvocable<void(absl::Status)>;

  // Fails if the path cannot be read. The models load in the background.
  static absl::StatusOr<std::unique_ptr<Repository>> Open(Options options,
                                                          Metrics& metrics);

  // Whether every model found at first has loaded or failed.
  bool started() const { return started_; }

  // How many models failed the last time they were loaded.
  int64_t failed() const;

  // An empty `version` means the highest.
  absl::StatusOr<ServedModelPtr> Find(std::string_view name,
                                      std::string_view version) const;

  // Every version that is served of the model, or with no name, of all models.
  std::vector<ServedModelPtr> Versions(std::string_view name) const;

  std::vector<IndexEntry> Index() const;

  // Both call `done` on the repository's thread, unless it is destroyed first.
  void Load(std::string name, Done done);
  void Unload(std::string name, Done done);

 private:
  struct Entry {
    std::vector<ServedModelPtr> versions;  // In rising order.
    bool loading = true;                   // For the first time.
    absl::Status failure;
    std::string failed_version;
    size_t loaded_files = 0;  // A fingerprint.
  };

  Repository(Options options, Metrics& metrics);

  // For "NAME.network", unless a model is called so, that of NAME. May be null.
  const Entry* EntryFor(std::string_view name) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  void Post(absl::AnyInvocable<void()> command);

  // These run on the repository's thread, the only one that changes entries_.
  void Work(const std::stop_token& stop);
  absl::Status LoadNow(const std::string& name,
                       const std::filesystem::path& path);
  absl::Status LoadMembers(const inference::ModelEnsembling& ensemble);
  bool Reaches(const inference::ModelEnsembling& ensemble,
               const std::string& name, std::set<std::string>& seen) const;
  void Publish(ServedModel& served);
  void Poll(const std::stop_token& stop);

  const Options options_;
  Metrics& metrics_;
  std::atomic<bool> started_ = false;
  std::atomic<int64_t> load_failures_ = 0;
  std::vector<std::string> loading_;  // An ensemble, and then its member.
  std::map<std::string, size_t> last_poll_;  // Fingerprints.

  mutable StdMutex mutex_;
  std::condition_variable_any wake_;
  std::map<std::string, Entry, std::less<>> entries_ ABSL_GUARDED_BY(mutex_);
  std::deque<absl::AnyInvocable<void()>> commands_ ABSL_GUARDED_BY(mutex_);

  std::jthread thread_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_SERVING_REPOSITORY_REPOSITORY_H_
