#include "server/serving/repository/repository.h"

#include <algorithm>
#include <utility>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/clock.h"
#include "base/quote.h"
#include "server/serving/repository/layout.h"
#include "server/serving/repository/loader.h"

namespace tensord {
namespace {

absl::Status NoSuchModel(std::string_view name) {
  return absl::NotFoundError(absl::StrCat("model_name: there is no model ",
                                          Quote(name), " in the repository"));
}

std::string VersionList(const std::vector<ServedModelPtr>& versions) {
  return absl::StrJoin(versions, ", ",
                       [](std::string* out, const ServedModelPtr& served) {
                         absl::StrAppend(out, served->version);
                       });
}

}  // namespace

Repository::Repository(Options options, Metrics& metrics)
    : options_(std::move(options)), metrics_(metrics) {}

absl::StatusOr<std::unique_ptr<Repository>> Repository::Open(Options options,
                                                             Metrics& metrics) {
  std::map<std::string, std::filesystem::path> found;
  if (!options.path.empty()) {
    ABSL_ASSIGN_OR_RETURN(found, FindModels(options.path, options.lone_name));
    LOG_IF(WARNING, found.empty()) << "the model repository holds no model";
  }
  std::unique_ptr<Repository> repository(
      new Repository(std::move(options), metrics));
  Repository* const self = repository.get();
  metrics.Export("tensord_models_loaded", "Model versions being served.",
                 [self] { return self->Versions("").size(); });
  metrics.Export("tensord_models_failed", "Models whose last load failed.",
                 [self] { return self->failed(); });
  metrics.Export("tensord_model_load_failures_total", "Loads that failed.",
                 [self] { return self->load_failures_.load(); });

  for (const auto& [name, path] : found) {
    {
      const StdLock lock(self->mutex_);
      self->entries_[name];
    }
    self->Post([self, name, path] { self->LoadNow(name, path).IgnoreError(); });
  }
  self->started_ = found.empty();
  self->Post([self] { self->started_ = true; });
  self->thread_ =
      std::jthread([self](const std::stop_token& stop) { self->Work(stop); });
  return repository;
}

int64_t Repository::failed() const {
  const StdLock lock(mutex_);
  return std::ranges::count_if(
      entries_, [](const auto& named) { return !named.second.failure.ok(); });
}

absl::StatusOr<ServedModelPtr> Repository::Find(
    std::string_view name, std::string_view version) const {
  const StdLock lock(mutex_);
  const auto found = entries_.find(name);
  if (found == entries_.end()) return NoSuchModel(name);
  const Entry& entry = found->second;
  if (entry.loading) {
    return absl::UnavailableError(
        absl::StrCat("model_name: ", Quote(name), " is still loading"));
  }
  if (entry.versions.empty()) {
    return absl::NotFoundError(
        absl::StrCat("model_name: ", Quote(name),
                     entry.failure.ok() ? " was unloaded" : " failed to load: ",
                     entry.failure.message()));
  }
  if (version.empty()) return entry.versions.back();
  for (const ServedModelPtr& served : entry.versions) {
    if (absl::AlphaNum(served->version).Piece() == version) return served;
  }
  return absl::NotFoundError(absl::StrCat(
      "model_version: ", Quote(name), " has no version ", Quote(version),
      " loaded, only ", VersionList(entry.versions)));
}

std::vector<ServedModelPtr> Repository::Versions(std::string_view name) const {
  const StdLock lock(mutex_);
  auto [entry, end] = name.empty() ? std::pair(entries_.begin(), entries_.end())
                                   : entries_.equal_range(name);
  std::vector<ServedModelPtr> versions;
  for (; entry != end; ++entry) {
    versions.insert(versions.end(), entry->second.versions.begin(),
                    entry->second.versions.end());
  }
  return versions;
}

std::vector<Repository::IndexEntry> Repository::Index() const {
  const StdLock lock(mutex_);
  std::vector<IndexEntry> index;
  for (const auto& [name, entry] : entries_) {
    const std::string reason(entry.failure.message());
    bool explained = entry.failure.ok();
    for (const ServedModelPtr& served : entry.versions) {
      IndexEntry& row =
          index.emplace_back(name, absl::StrCat(served->version), "READY");
      if (!entry.failure.ok() && (entry.failed_version.empty() ||
                                  entry.failed_version == row.version)) {
        row.reason =
            absl::StrCat("still serving after a failed reload: ", reason);
        explained = true;
      }
    }
    if (!explained) {
      index.push_back({name, entry.failed_version, "UNAVAILABLE", reason});
    } else if (entry.versions.empty()) {
      index.push_back({name, "", entry.loading ? "LOADING" : "UNAVAILABLE",
                       entry.loading ? "" : "unloaded"});
    }
  }
  return index;
}

void Repository::Load(std::string name, Done done) {
  Post([this, name = std::move(name), done = std::move(done)]() mutable {
    if (options_.path.empty()) return done(NoSuchModel(name));
    // The name is only compared with what is there, and never made into a path.
    const auto found = FindModels(options_.path, options_.lone_name);
    if (!found.ok()) return done(found.status());
    done(found->contains(name) ? LoadNow(name, found->at(name))
                               : NoSuchModel(name));
  });
}

void Repository::Unload(std::string name, Done done) {
  Post([this, name = std::move(name), done = std::move(done)]() mutable {
    StdLock lock(mutex_);
    const auto found = entries_.find(name);
    const bool known = found != entries_.end();
    Entry old;
    if (known) {
      old = std::exchange(
          found->second,
          {.loading = false, .loaded_files = found->second.loaded_files});
    }
    lock.unlock();
    old = {};
    LOG_IF(INFO, known) << "model " << Quote(name) << ": unloaded";
    done(known ? absl::OkStatus() : NoSuchModel(name));
  });
}

void Repository::Post(absl::AnyInvocable<void()> command) {
  const StdLock lock(mutex_);
  commands_.push_back(std::move(command));
  wake_.notify_one();
}

void Repository::Work(const std::stop_token& stop) {
  const bool polls =
      options_.poll_interval.count() > 0 && !options_.path.empty();
  const auto has_command = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return !commands_.empty();
  };
  Clock::time_point next_poll = Clock::now() + options_.poll_interval;
  while (!stop.stop_requested()) {
    StdLock lock(mutex_);
    if (polls ? wake_.wait_until(lock, stop, next_poll, has_command)
              : wake_.wait(lock, stop, has_command)) {
      absl::AnyInvocable<void()> command = std::move(commands_.front());
      commands_.pop_front();
      lock.unlock();
      command();
    } else if (!stop.stop_requested()) {
      lock.unlock();
      Poll(stop);
      next_poll = Clock::now() + options_.poll_interval;
    }
  }
}

absl::Status Repository::LoadNow(const std::string& name,
                                 const std::filesystem::path& path) {
  const size_t files = Fingerprint(path);
  Loaded loaded = LoadModel(name, path, options_.compile, options_.memory);
  std::vector<ServedModelPtr> versions = Versions(name);
  if (loaded.status.ok() || versions.empty()) {
    std::vector<ServedModelPtr> fresh;
    fresh.reserve(loaded.versions.size());
    for (auto& served : loaded.versions) {
      fresh.push_back(Publish(std::move(served)));
    }
    LOG_IF(INFO, !fresh.empty()) << "model " << Quote(name)
                                 << ": serving version " << VersionList(fresh);
    versions = std::move(fresh);
  }
  if (!loaded.status.ok()) {
    ++load_failures_;
    LOG(ERROR) << "model " << Quote(name) << ": failed to load"
               << (loaded.failed_version.empty() ? "" : " version ")
               << loaded.failed_version << ": " << loaded.status.message();
  }

  Entry entry{std::move(versions), false, loaded.status, loaded.failed_version,
              files};
  const StdLock lock(mutex_);
  std::swap(entries_[name], entry);  // The old one is destroyed after the lock.
  return loaded.status;
}

ServedModelPtr Repository::Publish(std::unique_ptr<ServedModel> served) {
  const absl::StatusOr<ServedModelPtr> old =
      Find(served->name, absl::StrCat(served->version));
  served->usage = old.ok() ? (*old)->usage : std::make_shared<ModelUsage>();
  served->metrics = metrics_.For("inference", served->name);
  return served;
}

// Acts only on what two polls in a row agree on, so as not to read files that
// are still being copied, or drop a model that is being replaced.
void Repository::Poll(const std::stop_token& stop) {
  const auto found = FindModels(options_.path, options_.lone_name);
  if (!found.ok()) {
    LOG_EVERY_N_SEC(ERROR, 60)
        << "--model-repository: " << found.status().message();
    return;
  }
  const std::map<std::string, size_t> before = std::exchange(last_poll_, {});
  for (const auto& [name, path] : *found) {
    if (stop.stop_requested()) return;
    const size_t files = last_poll_[name] = Fingerprint(path);
    if (!before.contains(name) || before.at(name) != files) continue;
    StdLock lock(mutex_);
    const bool changed =
        !entries_.contains(name) || entries_[name].loaded_files != files;
    lock.unlock();
    if (changed) LoadNow(name, path).IgnoreError();
  }

  decltype(entries_) gone;  // Destroyed after the lock.
  const StdLock lock(mutex_);
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    if (found->contains(entry->first) || before.contains(entry->first)) {
      ++entry;
      continue;
    }
    LOG(INFO) << "model " << Quote(entry->first)
              << ": unloaded, since its files are gone";
    gone.insert(entries_.extract(entry++));
  }
}

}  // namespace tensord
