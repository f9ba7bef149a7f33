#include "kernels/copy/shuffle.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <span>

#include "kernels/copy/table_limit.h"

namespace tensord::copy {
namespace {

// Past this many for one vector, tiles or single cells were always faster.
constexpr size_t kMaxWindows = 16;

// Keeps the tables of several items to a small part of the L1 cache.
constexpr int64_t kMaxGroupBytes = 2 << 10;

// Fetching ahead costs a copy that is in the cache a tenth, and saves one that
// is not up to half.
constexpr int64_t kFetchFrom = 3 << 20;

// The bytes of a source that may be read.
struct Extent {
  int64_t begin;
  int64_t end;
};

// For each source, those of `group` items.
std::vector<Extent> Extents(const Recipe& recipe, int64_t group) {
  std::vector<Extent> extents;
  extents.reserve(recipe.sources.size());
  for (const Recipe::Source& source : recipe.sources) {
    extents.push_back({0, source.bytes});
  }
  for (const Recipe::Run& run : recipe.runs) {
    for (const auto [source, offset] : run.bytes) {
      if (source == Origin::kConstant) continue;
      extents[source].begin = std::min(extents[source].begin, offset);
      extents[source].end = std::max(extents[source].end, offset + 1);
    }
  }
  for (size_t i = 0; i < extents.size(); ++i) {
    const int64_t reach = (group - 1) * recipe.sources[i].step;
    (reach < 0 ? extents[i].begin : extents[i].end) += reach;
  }
  return extents;
}

int64_t Cover(int64_t length, int64_t piece) {
  return (length + piece - 1) / piece;
}

// The number of items in a group that takes the fewest stores, or 0 if none can
// fill a vector and a window.
int64_t ChooseGroup(const Recipe& recipe, int64_t count,
                    const ShuffleLoop& loop) {
  int64_t shortest = std::numeric_limits<int64_t>::max();
  for (const Recipe::Run& run : recipe.runs) {
    shortest = std::min<int64_t>(shortest, run.bytes.size());
  }
  int64_t least = Cover(loop.vector_bytes, shortest);
  const std::vector<Extent> extents = Extents(recipe, 1);
  for (size_t i = 0; i < extents.size(); ++i) {
    const int64_t lack =
        loop.window_bytes - (extents[i].end - extents[i].begin);
    if (lack <= 0) continue;
    if (recipe.sources[i].step == 0) return 0;
    least = std::max(least, 1 + Cover(lack, std::abs(recipe.sources[i].step)));
  }
  // Items only form a group if each one's runs continue those of the last.
  if (shortest != recipe.dst_step) return least == 1 ? 1 : 0;
  if (least * shortest > 4 * kMaxGroupBytes) return 0;

  const int64_t most =
      std::min(count, std::max(least, kMaxGroupBytes / shortest));
  int64_t best = 0;
  double best_cost = std::numeric_limits<double>::infinity();
  for (int64_t group = least; group <= most; ++group) {
    // Whole vectors keep the alignment of the buffers, which is worth a fifth.
    const bool whole = group * shortest % loop.vector_bytes == 0;
    const double cost = Cover(count, group) *
                        Cover(group * shortest, loop.vector_bytes) *
                        (whole ? 0.8 : 1.0);
    // A smaller group has smaller tables and keeps the stores in order.
    if (cost < 0.9 * best_cost) {
      best = group;
      best_cost = cost;
    }
  }
  return best;
}

struct Lookup {
  ShuffleProgram::Window window;
  ShuffleProgram::Table places;
};

// Covers `bytes` with windows that start at multiples of `alignment`, as far as
// their extents allow. Gives up one past kMaxWindows.
std::vector<Lookup> CoverWithWindows(std::span<const Origin> bytes,
                                     std::span<const Extent> extents,
                                     int64_t window_bytes, int64_t alignment) {
  std::vector<Origin> left(bytes.begin(), bytes.end());
  std::vector<Lookup> lookups;
  while (lookups.size() <= kMaxWindows) {
    Origin lowest = {Origin::kConstant, 0};
    for (const Origin& byte : left) {
      if (byte.source > lowest.source ||
          (byte.source == lowest.source && byte.offset < lowest.offset)) {
        lowest = byte;
      }
    }
    if (lowest.source == Origin::kConstant) break;
    const Extent extent = extents[lowest.source];
    const int64_t start = std::clamp(lowest.offset & -alignment, extent.begin,
                                     extent.end - window_bytes);
    Lookup& lookup = lookups.emplace_back(Lookup{{lowest.source, start}});
    for (size_t i = 0; i < left.size(); ++i) {
      const int64_t place = left[i].offset - start;
      const bool inside =
          left[i].source == lowest.source && place < window_bytes;
      lookup.places.bytes[i] = inside ? place : ShuffleProgram::kSkip;
      if (inside) left[i].source = Origin::kConstant;
    }
  }
  return lookups;
}

// Adds the vector at `offset`, unless it takes too many windows.
bool AddVector(int64_t offset, std::span<const Origin> bytes,
               std::span<const Extent> extents, int64_t window_bytes,
               ShuffleProgram& program) {
  std::vector<Lookup> lookups =
      CoverWithWindows(bytes, extents, window_bytes, 1);
  if (lookups.size() > kMaxWindows) return false;
  std::vector<Lookup> aligned =
      CoverWithWindows(bytes, extents, window_bytes, window_bytes);
  if (aligned.size() == lookups.size()) lookups = std::move(aligned);

  program.vectors.push_back({offset, static_cast<int64_t>(lookups.size())});
  ShuffleProgram::Table& constant = program.tables.emplace_back();
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (bytes[i].source == Origin::kConstant) {
      constant.bytes[i] = bytes[i].offset;
    }
  }
  for (const Lookup& lookup : lookups) {
    program.windows.push_back(lookup.window);
    program.tables.push_back(lookup.places);
  }
  return true;
}

int64_t TableBytes(const ShuffleProgram& program) {
  return std::span(program.vectors).size_bytes() +
         std::span(program.windows).size_bytes() +
         std::span(program.tables).size_bytes();
}

// The bytes of `run` for `group` items.
std::vector<Origin> Unroll(const Recipe& recipe, const Recipe::Run& run,
                           int64_t group) {
  std::vector<Origin> bytes;
  bytes.reserve(group * run.bytes.size());
  for (int64_t item = 0; item < group; ++item) {
    for (Origin byte : run.bytes) {
      if (byte.source != Origin::kConstant) {
        byte.offset += item * recipe.sources[byte.source].step;
      }
      bytes.push_back(byte);
    }
  }
  return bytes;
}

}  // namespace

std::optional<Shuffle> Shuffle::Compile(const Recipe& recipe, int64_t count,
                                        int64_t total_bytes) {
  const ShuffleLoop loop = SelectShuffleLoop();
  ShuffleProgram program{.group = ChooseGroup(recipe, count, loop),
                         .dst_step = recipe.dst_step};
  if (program.group == 0) return std::nullopt;
  const std::vector<Extent> extents = Extents(recipe, program.group);
  for (const Recipe::Run& run : recipe.runs) {
    const std::vector<Origin> bytes = Unroll(recipe, run, program.group);
    const int64_t size = bytes.size();
    for (int64_t next = 0; next < size; next += loop.vector_bytes) {
      const int64_t at = std::min(next, size - loop.vector_bytes);
      if (!AddVector(run.offset + at,
                     std::span(bytes).subspan(at, loop.vector_bytes), extents,
                     loop.window_bytes, program) ||
          TableBytes(program) > kMaxShuffleTableBytes) {
        return std::nullopt;
      }
    }
  }
  // Not for a source that is mostly skipped, as by a narrow slice.
  const int64_t step = recipe.sources[0].step;
  if (total_bytes >= kFetchFrom && recipe.sources.size() == 1 &&
      recipe.runs.size() == 1 && step > 0 && step <= 2 * recipe.dst_step) {
    program.fetch_bytes = program.group * step / std::ssize(program.vectors);
  }
  return Shuffle(loop, std::move(program));
}

double Shuffle::Cycles(int64_t count) const {
  const double per_table = loop_.window_bytes == 64 ? 1.5 : 0.8;
  // Following the program is dear unless several groups share the work.
  const int64_t groups = Cover(count, group());
  return (groups + 2) * per_table * program_.tables.size();
}

int64_t Shuffle::table_bytes() const { return TableBytes(program_); }

}  // namespace tensord::copy
