#include "kernels/pool/tables.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace tensord::pool {
namespace {

template <typename T>
int64_t Bytes(const std::vector<T>& table) {
  return table.capacity() * sizeof(T);
}

// The windows of `axis`, over cells of `cell` elements.
std::vector<WindowRun> RunsOf(const WindowAxis& axis, int64_t cell) {
  const Range interior = axis.Interior();
  std::vector<WindowRun> runs;
  runs.reserve(axis.irregular_windows() + 1);
  for (int64_t output = 0; output < axis.outputs;) {
    const Taps taps = axis.TapsOf(output);
    const int64_t count = interior.Contains(output) ? interior.size() : 1;
    runs.push_back({.from = taps.first * cell,
                    .taps = taps.count,
                    .count = count,
                    .step = count > 1 ? axis.stride * cell : 0,
                    .length = cell});
    output += count;
  }
  return runs;
}

// Windows that are a cell apart are one window of longer cells.
void JoinNeighbours(std::vector<WindowRun>& runs) {
  for (WindowRun& run : runs) {
    if (run.step != run.length) continue;
    run.length *= run.count;
    run.count = 1;
  }
}

int64_t TapStep(const WindowAxis& axis, int64_t cell) {
  return axis.max_taps() > 1 ? axis.dilation * cell : 0;
}

// Gives each shuffle as many windows as its vectors hold.
class ShuffleWriter {
 public:
  ShuffleWriter(const Pass& pass, const Microkernels& microkernels)
      : axis_(pass.columns),
        cell_(pass.cell),
        lines_(pass.lines),
        microkernels_(microkernels),
        span_(ShuffleSpan(microkernels.lanes, pass.vectors) / cell_),
        indices_(axis_.max_taps() * sizeof(LaneIndices), 0) {}

  // Returns false once the tables are over `max_bytes`.
  bool Write(PassTables& tables, int64_t max_bytes) {
    const Range interior = axis_.Interior();
    WindowShuffle shuffle = {};
    int64_t count = 0;  // Of its windows.
    for (int64_t output = 0; output < axis_.outputs; output += count) {
      if (count > 0 && output - count >= interior.begin &&
          output + count < interior.end) {
        // In the interior, each shuffle is the last one moved along.
        shuffle.from += count * axis_.stride * cell_;
      } else {
        const Range cells = Gather(output);
        count = std::ssize(windows_);
        RepeatForLaterLines();
        SetIndices(cells.begin);
        shuffle = {.from = cells.begin * cell_,
                   .first_indices = Intern(tables)};
      }
      shuffle.to = static_cast<int32_t>(output * cell_);
      tables.shuffles.push_back(shuffle);
      if (TableBytes(tables) > max_bytes) return false;
    }
    return true;
  }

 private:
  // Where `tables` has the current indices, which it gets if they are new.
  int32_t Intern(PassTables& tables) {
    const auto [at, is_new] =
        known_.try_emplace(indices_, tables.indices.size());
    if (is_new) {
      tables.indices.resize(at->second + axis_.max_taps());
      std::memcpy(&tables.indices[at->second], indices_.data(),
                  indices_.size());
    }
    return at->second;
  }

  // Takes the windows from `output` on that fit, and returns their cells.
  Range Gather(int64_t output) {
    windows_.clear();
    Range cells = {axis_.length, 0};
    const int64_t end =
        std::min(axis_.outputs, output + microkernels_.lanes / cell_);
    for (; output < end; ++output) {
      const Taps taps = axis_.TapsOf(output);
      const int64_t last = taps.first + (taps.count - 1) * axis_.dilation;
      const Range both = {std::min(cells.begin, taps.first),
                          std::max(cells.end, last + 1)};
      if (both.size() > span_) break;
      cells = both;
      windows_.push_back(taps);
    }
    return cells;
  }

  void RepeatForLaterLines() {
    const size_t count = windows_.size();
    for (size_t i = count; i < lines_ * count; ++i) {
      const Taps above = windows_[i - count];
      windows_.push_back({above.first + axis_.length, above.count});
    }
  }

  // Only the low byte of an index is ever set, and all targets put that first.
  void SetIndices(int64_t first_cell) {
    for (int64_t t = 0; t < axis_.max_taps(); ++t) {
      char* const lanes = &indices_[t * sizeof(LaneIndices)];
      int64_t lane = 0;
      for (const Taps& taps : windows_) {
        for (int64_t i = 0; i < cell_; ++i) {
          lanes[lane++ * microkernels_.width] =
              t < taps.count
                  ? (taps.first + t * axis_.dilation - first_cell) * cell_ + i
                  : missing();
        }
      }
      while (lane < microkernels_.lanes)
        lanes[lane++ * microkernels_.width] = missing();
    }
  }

  int64_t missing() const { return 2 * microkernels_.lanes - 1; }

  const WindowAxis& axis_;
  int64_t cell_;
  int64_t lines_;
  const Microkernels& microkernels_;
  int64_t span_;  // In cells.
  std::vector<Taps> windows_;
  std::string indices_;
  absl::flat_hash_map<std::string, int32_t> known_;
};

}  // namespace

std::optional<PassTables> TablesOf(const Pass& pass,
                                   const Microkernels& microkernels,
                                   const Encoding& encoding,
                                   int64_t max_bytes) {
  const WindowAxis& axis = pass.columns;
  const int64_t in_line = axis.length * pass.cell;
  PassTables tables = {
      .rows = RunsOf(pass.rows, in_line),
      .row_step = TapStep(pass.rows, in_line),
      .tap_step = TapStep(axis, pass.cell),
      .out_line = axis.outputs * pass.cell,
      .encoding = encoding,
      .slide = {pass.cell, axis.length, axis.Start(0), axis.window, axis.stride,
                axis.outputs},
  };
  switch (pass.method) {
    case Method::kRuns:
      tables.runs = RunsOf(axis, pass.cell);
      JoinNeighbours(tables.runs);
      break;
    case Method::kShuffles:
      if (!ShuffleWriter(pass, microkernels).Write(tables, max_bytes)) {
        return std::nullopt;
      }
      tables.taps_per_shuffle = axis.max_taps();
      tables.lines_per_shuffle = pass.lines;
      tables.loads_two_vectors = pass.vectors == 2;
      break;
    case Method::kAcross:
      tables.runs = RunsOf(axis, pass.cell);
      break;
    case Method::kHalves:
    case Method::kScan:
      break;
    case Method::kDoubling:
      tables.tap_step = axis.dilation * pass.cell;
      tables.out_line = PaddedLength(axis) * pass.cell;
      break;
  }
  if (pass.method != Method::kScan && pass.method != Method::kDoubling) {
    // A short cell may have a vector to itself.
    tables.line_work = pass.rows.max_taps() * axis.outputs * axis.max_taps() *
                       std::max<int64_t>(pass.cell, 8);
  }
  if (TableBytes(tables) > max_bytes) return std::nullopt;
  return tables;
}

int64_t TableBytes(const PassTables& tables) {
  return sizeof(tables) + Bytes(tables.rows) + Bytes(tables.runs) +
         Bytes(tables.shuffles) + Bytes(tables.indices);
}

}  // namespace tensord::pool
