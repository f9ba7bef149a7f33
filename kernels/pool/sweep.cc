#include "kernels/pool/sweep.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace tensord::pool {
namespace {

// The windows of `axis`, over cells of `cell` elements.
std::vector<Run> RunsOf(const Axis& axis, int64_t cell) {
  const Range interior = axis.Interior();
  std::vector<Run> runs;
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
void JoinNeighbours(std::vector<Run>& runs) {
  for (Run& run : runs) {
    if (run.step != run.length) continue;
    run.length *= run.count;
    run.count = 1;
  }
}

int64_t TapStep(const Axis& axis, int64_t cell) {
  return axis.max_taps() > 1 ? axis.dilation * cell : 0;
}

// Gives each shuffle as many windows as its vectors hold.
class ShuffleWriter {
 public:
  ShuffleWriter(const Pass& pass, const Folds& folds)
      : axis_(pass.columns),
        cell_(pass.cell),
        lines_(pass.lines),
        folds_(folds),
        span_(ShuffleSpan(folds.lanes, pass.vectors) / cell_),
        picks_(axis_.max_taps() * sizeof(Picks), 0) {}

  void Write(Sweep& sweep) {
    absl::flat_hash_map<std::string, int32_t> known;
    for (int64_t output = 0; output < axis_.outputs;) {
      const Range cells = Gather(output);
      const int64_t count = std::ssize(windows_);
      RepeatForLaterLines();
      SetPicks(cells.begin);
      const auto [at, is_new] = known.try_emplace(picks_, sweep.picks.size());
      if (is_new) {
        sweep.picks.resize(at->second + axis_.max_taps());
        std::memcpy(&sweep.picks[at->second], picks_.data(), picks_.size());
      }
      sweep.shuffles.push_back({cells.begin * cell_,
                                static_cast<int32_t>(output * cell_),
                                at->second});
      output += count;
    }
  }

 private:
  // Takes the windows from `output` on that fit, and returns their cells.
  Range Gather(int64_t output) {
    windows_.clear();
    Range cells = {axis_.length, 0};
    const int64_t end = std::min(axis_.outputs, output + folds_.lanes / cell_);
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
  void SetPicks(int64_t first_cell) {
    for (int64_t t = 0; t < axis_.max_taps(); ++t) {
      char* const lanes = &picks_[t * sizeof(Picks)];
      int64_t lane = 0;
      for (const Taps& taps : windows_) {
        for (int64_t i = 0; i < cell_; ++i) {
          lanes[lane++ * folds_.width] =
              t < taps.count
                  ? (taps.first + t * axis_.dilation - first_cell) * cell_ + i
                  : missing();
        }
      }
      while (lane < folds_.lanes) lanes[lane++ * folds_.width] = missing();
    }
  }

  int64_t missing() const { return 2 * folds_.lanes - 1; }

  const Axis& axis_;
  int64_t cell_;
  int64_t lines_;
  const Folds& folds_;
  int64_t span_;  // In cells.
  std::vector<Taps> windows_;
  std::string picks_;
};

template <typename T>
int64_t Bytes(const std::vector<T>& table) {
  return table.capacity() * sizeof(T);
}

}  // namespace

Sweep SweepOf(const Pass& pass, const Folds& folds, const Encoding& encoding) {
  const Axis& axis = pass.columns;
  const int64_t in_line = axis.length * pass.cell;
  Sweep sweep = {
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
      sweep.runs = RunsOf(axis, pass.cell);
      JoinNeighbours(sweep.runs);
      break;
    case Method::kShuffles:
      ShuffleWriter(pass, folds).Write(sweep);
      sweep.picks_per_shuffle = axis.max_taps();
      sweep.lines_per_shuffle = pass.lines;
      sweep.loads_two_vectors = pass.vectors == 2;
      break;
    case Method::kAcross:
      sweep.runs = RunsOf(axis, pass.cell);
      break;
    case Method::kHalves:
    case Method::kScan:
      break;
    case Method::kLadder:
      sweep.tap_step = axis.dilation * pass.cell;
      sweep.out_line = PaddedLength(axis) * pass.cell;
      break;
  }
  return sweep;
}

int64_t TableBytes(const Sweep& sweep) {
  return sizeof(sweep) + Bytes(sweep.rows) + Bytes(sweep.runs) +
         Bytes(sweep.shuffles) + Bytes(sweep.picks);
}

}  // namespace tensord::pool
