#include "server/serving/repository/repository.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/clock.h"
#include "base/quote.h"
#include "base/status.h"
#include "server/serving/repository/layout.h"
#include "server/serving/repository/loader.h"

namespace tensord {
namespace {

constexpr size_t kMaxEnsembleDepth = 8;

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
    self->Post([self, name, path] {
      // An ensemble may have had it loaded already.
      if (absl::IsUnavailable(self->Find(name, "").status()))
        self->LoadNow(name, path).IgnoreError();
    });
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

const Repository::Entry* Repository::EntryFor(std::string_view name) const {
  auto found = entries_.find(name);
  if (found == entries_.end())
    found = entries_.find(absl::StripSuffix(name, kNetworkSuffix));
  return found == entries_.end() ? nullptr : &found->second;
}

absl::StatusOr<ServedModelPtr> Repository::Find(
    std::string_view name, std::string_view version) const {
  const StdLock lock(mutex_);
  const Entry* const found = EntryFor(name);
  if (found == nullptr) return NoSuchModel(name);
  const Entry& entry = *found;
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
  for (const ServedModelPtr& served : std::views::reverse(entry.versions)) {
    if (!version.empty() && absl::AlphaNum(served->version).Piece() != version)
      continue;
    if (served->name == name) return served;
    if (served->network == nullptr) return NoSuchModel(name);
    return served->network;
  }
  return absl::NotFoundError(absl::StrCat(
      "model_version: ", Quote(name), " has no version ", Quote(version),
      " loaded, only ", VersionList(entry.versions)));
}

std::vector<ServedModelPtr> Repository::Versions(std::string_view name) const {
  const StdLock lock(mutex_);
  std::vector<ServedModelPtr> versions;
  const auto add = [&](const Entry& entry) {
    for (const ServedModelPtr& served : entry.versions) {
      for (const ServedModelPtr& each :
           {served, ServedModelPtr(served->network)}) {
        if (each != nullptr && (name.empty() || each->name == name))
          versions.push_back(each);
      }
    }
  };
  if (name.empty()) {
    for (const Entry& entry : std::views::values(entries_)) add(entry);
  } else if (const Entry* entry = EntryFor(name)) {
    add(*entry);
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
      if (served->network != nullptr &&
          !entries_.contains(served->network->name)) {
        index.push_back(
            {served->network->name, absl::StrCat(served->version), "READY"});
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
  loading_.push_back(name);
  Loaded loaded = LoadModel(
      name, path, options_.load,
      [this](const inference::ModelConfig& config)
          -> absl::StatusOr<std::shared_ptr<const Step>> {
        ABSL_RETURN_IF_ERROR(LoadMembers(config.ensemble_scheduling()));
        return options_.load.assemble(config, *this);
      });
  loading_.pop_back();
  std::vector<ServedModelPtr> versions = Versions(name);
  if (loaded.status.ok() || versions.empty()) {
    std::vector<ServedModelPtr> fresh;
    fresh.reserve(loaded.versions.size());
    for (auto& served : loaded.versions) {
      Publish(*served);
      fresh.push_back(std::move(served));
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

// Loads those that are not served. If one cannot be, assembling says why.
absl::Status Repository::LoadMembers(
    const inference::ModelEnsembling& ensemble) {
  ABSL_RETURN_IF_ERROR(CheckLimit("ensembles within each other",
                                  loading_.size(), kMaxEnsembleDepth));
  ABSL_ASSIGN_OR_RETURN(const auto found,
                        FindModels(options_.path, options_.lone_name));
  std::set<std::string> tried;
  for (const auto& step : ensemble.step()) {
    std::string name = step.model_name();
    if (!found.contains(name))
      name = std::string(absl::StripSuffix(name, kNetworkSuffix));
    if (std::ranges::count(loading_, name) > 0)
      return Invalid("it contains itself, through ", Quote(name));
    if (found.contains(name) && Versions(name).empty() &&
        tried.insert(name).second)
      LoadNow(name, found.at(name)).IgnoreError();
  }
  std::set<std::string> seen;
  return Reaches(ensemble, loading_.back(), seen)
             ? Invalid("it contains itself, through another ensemble")
             : absl::OkStatus();
}

bool Repository::Reaches(const inference::ModelEnsembling& ensemble,
                         const std::string& name,
                         std::set<std::string>& seen) const {
  for (const auto& step : ensemble.step()) {
    if (step.model_name() == name) return true;
    if (!seen.insert(step.model_name()).second) continue;
    for (const ServedModelPtr& member : Versions(step.model_name())) {
      if (member->ensemble != nullptr && Reaches(*member->ensemble, name, seen))
        return true;
    }
  }
  return false;
}

void Repository::Publish(ServedModel& served) {
  const absl::StatusOr<ServedModelPtr> old =
      Find(served.name, absl::StrCat(served.version));
  served.usage = old.ok() ? (*old)->usage : std::make_shared<ModelUsage>();
  served.metrics = metrics_.For("inference", served.name);
  if (served.network != nullptr) Publish(*served.network);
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
