#include "kernels/pool/method.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tensord::pool {
namespace {

// The estimates are in cycles for one line, counted from the loops'
// instructions and checked with kernel_bench on tests/benchmarks/pools.jsonl.
constexpr double kNever = HUGE_VAL;
constexpr double kRunCycles = 12;    // To start a WindowRun.
constexpr double kWindowCycles = 3;  // To start a window.
constexpr double kStoreCycles = 2;

struct Choice {
  Passes passes;
  double cycles = kNever;

  void Append(const Choice& next) {
    passes.insert(passes.end(), next.passes.begin(), next.passes.end());
    cycles += next.cycles;
  }
};

class Chooser {
 public:
  explicit Chooser(const Microkernels& microkernels)
      : microkernels_(microkernels) {}

  // The best way to do `pass` on elements that need no conversion.
  Choice Best(const Pass& pass) const {
    Choice best = Direct(pass, microkernels_.direct);
    if (pass.rows.length > 1 || pass.rows.outputs > 1) return best;
    Consider(pass, Method::kAcross, microkernels_.across, AcrossCycles(pass),
             best);
    Consider(pass, Method::kScan, microkernels_.scan, ScanCycles(pass), best);
    const Choice doubling = Doubling(pass);
    return doubling.cycles < best.cycles ? doubling : best;
  }

  // The best way to do `pass` with one of `direct`.
  Choice Direct(Pass pass, const DirectLoops& direct) const {
    Choice best;
    if (pass.rows.max_taps() > kMaxRows) return best;
    const double column = pass.rows.max_taps() * direct.load_cycles;
    Consider(pass, Method::kRuns, direct.runs, RunCycles(pass, column), best);
    if (direct.halves) {
      Consider(pass, Method::kHalves, direct.halves,
               HalvingCycles(pass, column), best);
    }
    for (pass.vectors = 1; direct.shuffles && pass.vectors <= 2;
         ++pass.vectors) {
      pass.lines = LinesPerShuffle(pass);
      Consider(pass, Method::kShuffles, direct.shuffles,
               ShuffleCycles(pass, column) / pass.lines, best);
    }
    return best;
  }

 private:
  static void Consider(Pass pass, Method method, Loop loop, double line_cycles,
                       Choice& best) {
    const double cycles = line_cycles * pass.planes * pass.rows.outputs;
    if (cycles >= best.cycles) return;
    pass.method = method;
    pass.loop = loop;
    best = {{pass}, cycles};
  }

  double Vectors(int64_t elements) const {
    return CeilDiv(elements, microkernels_.lanes);
  }

  double RunCycles(const Pass& pass, double column) const {
    const WindowAxis& axis = pass.columns;
    const double vector = axis.max_taps() * column + kStoreCycles;
    const double window = Vectors(pass.cell) * vector + kWindowCycles;
    const int64_t interior = axis.Interior().size();
    return (axis.outputs - interior) * (window + kRunCycles) + kRunCycles +
           (axis.stride == 1 ? Vectors(interior * pass.cell) * vector
                             : interior * window);
  }

  double HalvingCycles(const Pass& pass, double column) const {
    const WindowAxis& axis = pass.columns;
    if (pass.cell != 1 || axis.stride != 2 || axis.dilation != 1 ||
        axis.adaptive || axis.window > 3 || axis.pad_begin > axis.window - 2) {
      return kNever;
    }
    return Vectors(axis.outputs) *
               (2 * column + axis.window * microkernels_.permute_cycles / 2 +
                kStoreCycles) +
           2 * kWindowCycles +
           (pass.rows.outputs > 1 ? 3 * kRunCycles / pass.rows.outputs : 0);
  }

  int64_t LinesPerShuffle(const Pass& pass) const {
    if (pass.rows.length > 1 || pass.rows.outputs > 1) return 1;
    const WindowAxis& axis = pass.columns;
    const int64_t lines =
        std::min(ShuffleSpan(microkernels_.lanes, pass.vectors) / axis.length,
                 microkernels_.lanes / axis.outputs);
    return std::max<int64_t>(lines / pass.cell, 1);
  }

  double ShuffleCycles(const Pass& pass, double column) const {
    const WindowAxis& axis = pass.columns;
    const int64_t cells =
        ShuffleSpan(microkernels_.lanes, pass.vectors) / pass.cell;
    if (pass.cell > microkernels_.lanes ||
        std::min(axis.reach(), axis.length) > cells) {
      return kNever;
    }
    int64_t windows = microkernels_.lanes / pass.cell;
    if (axis.length > cells) {
      windows = std::min(windows, (cells - axis.reach()) / axis.stride + 1);
    }
    return CeilDiv(axis.outputs, windows) *
           (pass.vectors * column +
            axis.max_taps() * microkernels_.permute_cycles + kWindowCycles +
            kStoreCycles);
  }

  double AcrossCycles(const Pass& pass) const {
    const WindowAxis& axis = pass.columns;
    if (axis.dilation != 1 || 2 * pass.cell > microkernels_.lanes) {
      return kNever;
    }
    const int rounds =
        std::bit_width<uint64_t>(microkernels_.lanes / pass.cell) - 1;
    return axis.outputs *
           (1.5 * (axis.max_taps() >> rounds) +
            (1 + microkernels_.permute_cycles) * rounds + kRunCycles);
  }

  double ScanCycles(const Pass& pass) const {
    const WindowAxis& axis = pass.columns;
    if (pass.cell < microkernels_.lanes || axis.adaptive ||
        axis.dilation != 1 || axis.stride >= axis.window) {
      return kNever;
    }
    // Each group of windows reads its own cells, and most of the next group's.
    const double taps =
        axis.length + std::min(axis.length, (axis.outputs - 1) * axis.stride);
    return Vectors(pass.cell) * (1.5 * taps + 3 * kStoreCycles * axis.outputs);
  }

  // Recursive doubling, and a pass that keeps the windows that were asked for.
  Choice Doubling(const Pass& pass) const {
    const WindowAxis& axis = pass.columns;
    Choice choice;
    // It writes out the padding, which must not outgrow the job.
    if (axis.adaptive || axis.window == 1 ||
        PaddedLength(axis) > 4 * std::max(axis.length, axis.outputs)) {
      return choice;
    }
    const int rounds = std::bit_width<uint64_t>(axis.window) - 1;
    Consider(pass, Method::kDoubling, microkernels_.doubling,
             Vectors(PaddedLength(axis) * pass.cell) * (4 * rounds + 3) +
                 2 * kRunCycles,
             choice);
    Pass keep = pass;
    keep.columns = {.length = PaddedLength(axis),
                    .outputs = axis.outputs,
                    .stride = axis.stride};
    choice.Append(Direct(keep, microkernels_.direct));
    return choice;
  }

  const Microkernels& microkernels_;
};

// One pass for each axis, or with `fuse`, one for the last two.
Passes Outline(const Problem& problem, bool fuse) {
  Passes passes;
  int64_t planes = 1;
  int64_t cell = problem.input_elements() / problem.outer;
  const int rank = static_cast<int>(problem.axes.size());
  for (int i = 0; i < rank; ++i) {
    Pass pass = {.planes = planes};
    if (fuse && i + 2 == rank) pass.rows = problem.axes[i++];
    pass.columns = problem.axes[i];
    pass.cell = cell /= pass.rows.length * pass.columns.length;
    planes *= pass.rows.outputs * pass.columns.outputs;
    passes.push_back(pass);
  }
  return passes;
}

}  // namespace

int64_t PaddedLength(const WindowAxis& axis) {
  return (axis.outputs - 1) * axis.stride + axis.reach();
}

Passes ChoosePasses(const Problem& problem, const Codec& codec) {
  const Chooser chooser(codec.microkernels);
  const Pass encode_all = {.cell = problem.input_elements() / problem.outer};
  Choice best;
  for (const bool fuse : {true, false}) {
    for (const bool encode_apart : {false, true}) {
      if (encode_apart && !codec.encode.runs) continue;
      Choice choice = {.cycles = 0};
      if (encode_apart) choice = chooser.Direct(encode_all, codec.encode);
      for (const Pass& pass : Outline(problem, fuse)) {
        choice.Append(choice.passes.empty() && codec.encode.runs
                          ? chooser.Direct(pass, codec.encode)
                          : chooser.Best(pass));
      }
      if (choice.cycles < best.cycles) best = choice;
    }
  }
  return best.passes;
}

}  // namespace tensord::pool
