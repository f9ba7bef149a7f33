#include "server/serving/repository/served_signature.h"

#include <algorithm>
#include <iterator>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/quote.h"

namespace tensord {
namespace {

constexpr int64_t kAny = Port::kAnyLength;

// A config leaves the batch axis out.
template <typename Lengths>
Dims PatternOf(const Lengths& lengths, bool batched) {
  Dims pattern(batched, kAny);
  for (const int64_t length : lengths)
    pattern.push_back(std::max(length, kAny));
  return pattern;
}

// The shapes that fit both. Nothing if there are none.
std::optional<Dims> Intersect(Dims pattern, const std::optional<Dims>& other) {
  if (pattern.size() > kMaxRank) return std::nullopt;
  if (!other) return pattern;
  if (pattern.size() != other->size()) return std::nullopt;
  for (size_t axis = 0; axis < pattern.size(); ++axis) {
    if (pattern[axis] == kAny) pattern[axis] = (*other)[axis];
  }
  return Fits(pattern, *other) ? std::optional(pattern) : std::nullopt;
}

// The count of open lengths, and the product of the others.
std::pair<int, int64_t> Volume(DimsView pattern) {
  Dims fixed;
  std::ranges::remove_copy(pattern, std::back_inserter(fixed), kAny);
  return {pattern.size() - fixed.size(), Product(fixed)};
}

// Returns why the entry's shape does not apply, if it does not.
template <typename Entry>
std::string_view ApplyShape(const Entry& entry, bool batched,
                            ServedPort& port) {
  if (entry.dims().empty()) {
    return entry.has_reshape() ? "its reshape has no dims" : "";
  }
  const std::optional<Dims> declared = port.shape;
  const Dims outer = PatternOf(entry.dims(), batched);
  const std::optional<Dims> plain = Intersect(outer, declared);
  if (plain) port.shape = plain;
  if (!entry.has_reshape()) return plain ? "" : "the model's differs";

  const Dims written = PatternOf(entry.reshape().shape(), batched);
  if (Volume(outer) != Volume(written) || outer.size() > kMaxRank) {
    return "its reshape does not hold the same elements as its dims";
  }
  std::optional<Dims> inner = Intersect(written, declared);
  if (!inner) return "the model's shape differs from its reshape";
  port.plain_shape =
      std::exchange(port.shape, MapShape(*inner, written, outer));
  port.reshape = std::move(inner);
  return "";
}

class Configurer {
 public:
  explicit Configurer(Config& config) : config_(config) {}

  // Returns the position of each port that an entry names, in their order.
  template <typename Entries>
  std::vector<int> Apply(std::string_view side, const Entries& entries,
                         std::vector<ServedPort>& ports) {
    std::vector<int> listed;
    for (const auto& entry : entries) {
      const auto ignore = [&](std::string_view why) {
        config_.ignored.insert(
            absl::StrCat(side, " ", Quote(entry.name()), " (", why, ")"));
      };
      const auto port = std::ranges::find_if(ports, [&](const Port& port) {
        return port.name == entry.name() ||
               std::ranges::count(port.aliases, entry.name());
      });
      if (port == ports.end()) {
        ignore("the model has none of that name");
        continue;
      }
      if (std::exchange(port->listed, true)) {
        ignore("it is listed already");
        continue;
      }
      listed.push_back(port->index);
      const std::string_view why = Apply(entry, *port);
      if (!why.empty()) ignore(why);
      if constexpr (requires { entry.optional(); }) {
        if (entry.optional() && !port->optional) {
          ignore("optional, for which the model has no default");
        }
      }
    }
    return listed;
  }

 private:
  template <typename Entry>
  std::string_view Apply(const Entry& entry, ServedPort& port) const {
    if (entry.data_type() != inference::TYPE_INVALID &&
        entry.data_type() != ToConfigType(port)) {
      return "the model's data_type differs";
    }
    return ApplyShape(entry, config_.fields.max_batch_size() > 0, port);
  }

  Config& config_;
};

std::vector<ServedPort> ToServed(const std::vector<Port>& ports) {
  std::vector<ServedPort> served;
  served.reserve(ports.size());
  for (const Port& port : ports) {
    served.push_back({port, static_cast<int>(served.size())});
  }
  return served;
}

bool HasBatchAxis(const Port& port) {
  return !port.shape || (!port.shape->empty() && port.shape->front() == kAny);
}

}  // namespace

ServedSignature Configure(const Signature& signature, Config& config) {
  ServedSignature served{signature.platform, ToServed(signature.inputs),
                         ToServed(signature.outputs)};
  Configurer configurer(config);
  configurer.Apply("input", config.fields.input(), served.inputs);
  const std::vector<int> listed =
      configurer.Apply("output", config.fields.output(), served.outputs);
  std::ranges::stable_sort(served.outputs, {}, [&](const ServedPort& port) {
    return std::ranges::find(listed, port.index);
  });

  const int max_batch_size = config.fields.max_batch_size();
  if (max_batch_size < 0) {
    config.ignored.insert("max_batch_size (it is negative)");
  } else if (std::ranges::all_of(served.inputs, HasBatchAxis) &&
             std::ranges::all_of(served.outputs, HasBatchAxis)) {
    served.max_batch_size = max_batch_size;
  } else if (max_batch_size > 0) {
    config.ignored.insert("max_batch_size (the model has no batch axis)");
  }
  return served;
}

bool Fits(DimsView shape, DimsView pattern) {
  return std::ranges::equal(shape, pattern, [](int64_t length, int64_t wanted) {
    return wanted == kAny || length == wanted;
  });
}

Dims MapShape(DimsView shape, DimsView from, DimsView to) {
  Dims mapped(to.begin(), to.end());
  size_t axis = 0;
  for (int64_t& length : mapped) {
    if (length != kAny) continue;
    while (from[axis] != kAny) ++axis;
    length = shape[axis++];
  }
  return mapped;
}

}  // namespace tensord
