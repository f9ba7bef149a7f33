#include "kernels/pool/pieces.h"

#include <algorithm>

#include "kernels/core/shape.h"

namespace tensord::pool {
namespace {

// Cuts at the coarsest level that makes pieces short enough: between planes,
// lines, runs, windows, or within a window's cell.
class PieceRunner {
 public:
  PieceRunner(Loop loop, const Planes& planes, const PassTables& tables,
              const Microkernels& microkernels)
      : loop_(loop),
        tables_(tables),
        microkernels_(microkernels),
        piece_(planes) {}

  void Run() {
    const Planes all = piece_;
    int64_t lines = 0;
    for (const WindowRun& rows : all.rows) lines += rows.count;
    const int64_t plane_work = lines * tables_.line_work;
    const int64_t step =
        RoundUp(CeilDiv(kPieceWork, plane_work), tables_.lines_per_shuffle);
    for (int64_t plane = 0; plane < all.count && !stopped(); plane += step) {
      piece_.first = all.first + plane * all.pitch;
      piece_.count = std::min(step, all.count - plane);
      if (plane_work <= kPieceWork) {
        Emit(piece_.count * lines * tables_.out_line);
      } else {
        for (const WindowRun& rows : all.rows) CutLines(rows, all.runs);
      }
    }
  }

 private:
  bool stopped() const { return piece_.stop->stopped(); }

  // Visits `run` in parts of up to `count` windows.
  template <typename Visitor>
  void ForEachPart(WindowRun run, int64_t count, Visitor visit) {
    for (int64_t left = run.count; left > 0 && !stopped(); left -= count) {
      run.count = std::min(left, count);
      visit(run);
      run.from += count * run.step;
    }
  }

  void CutLines(const WindowRun& rows, absl::Span<const WindowRun> runs) {
    ForEachPart(rows, CeilDiv(kPieceWork, tables_.line_work),
                [&](const WindowRun& part) {
                  piece_.rows = {&part, 1};
                  // A line of shuffles or halves is no more than one trip
                  // through memory.
                  if (tables_.line_work <= kPieceWork || runs.empty()) {
                    return Emit(part.count * tables_.out_line);
                  }
                  CutLine(runs);
                });
  }

  int64_t WindowWork(const WindowRun& run) const {
    return piece_.rows[0].taps * run.taps *
           std::max(run.length, microkernels_.lanes);
  }

  void CutLine(absl::Span<const WindowRun> runs) {
    while (!runs.empty() && !stopped()) {
      size_t count = 0;
      int64_t outputs = 0;
      for (int64_t work = 0; count < runs.size(); ++count) {
        work += runs[count].count * WindowWork(runs[count]);
        if (work > kPieceWork) break;
        outputs += runs[count].count * runs[count].length;
      }
      if (count == 0) {
        CutRun(runs[count++]);
      } else {
        piece_.runs = runs.first(count);
        Emit(outputs);
      }
      runs.remove_prefix(count);
    }
  }

  void CutRun(const WindowRun& run) {
    const int64_t count =
        EndsTheInput(run) ? run.count : CeilDiv(kPieceWork, WindowWork(run));
    // Whole strips of any vectors, so that each element meets the same code.
    const int64_t length =
        RoundUp(CeilDiv(kPieceWork, piece_.rows[0].taps * run.taps), 256);
    ForEachPart(run, count, [&](WindowRun part) {
      piece_.runs = {&part, 1};
      for (int64_t left = run.length; left > 0 && !stopped();
           left -= part.length) {
        part.length = left < 2 * length ? left : length;
        Emit(part.count * part.length);
        part.from += part.length;
      }
    });
  }

  // Such a run of short cells has a loop of its own, which adds in another
  // order, and polls.
  bool EndsTheInput(const WindowRun& run) const {
    const WindowRun& rows = piece_.rows[0];
    const int64_t last = piece_.first + rows.from +
                         (rows.taps - 1) * tables_.row_step + run.from +
                         (run.count - 1) * run.step +
                         (run.taps - 1) * tables_.tap_step;
    return loop_ != microkernels_.across && run.length < microkernels_.lanes &&
           last + microkernels_.lanes > piece_.in_size;
  }

  // Runs the piece, which writes `outputs` elements.
  void Emit(int64_t outputs) {
    if (piece_.stop->After(kPieceWork)) return;
    loop_(piece_, tables_);
    piece_.out += outputs * microkernels_.width;
    piece_.out_size -= outputs;
  }

  Loop loop_;
  const PassTables& tables_;
  const Microkernels& microkernels_;
  Planes piece_;
};

}  // namespace

void RunInPieces(Loop loop, const Planes& planes, const PassTables& tables,
                 const Microkernels& microkernels) {
  PieceRunner(loop, planes, tables, microkernels).Run();
}

}  // namespace tensord::pool
