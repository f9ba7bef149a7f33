#include "kernels/pool/tile_plan.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/pool/pieces.h"
#include "kernels/pool/tables.h"

namespace tensord::pool {
namespace {

// Shorter stretches than this are not worth a call each.
constexpr int64_t kMinStretch = 16;

// As Explain and the metrics spell them.
const char* Name(Method method) {
  constexpr const char* kNames[] = {"runs",   "shuffles", "halves",
                                    "across", "scan",     "ladder"};
  return kNames[static_cast<int>(method)];
}

Decoding DecodingOf(const Problem& problem) {
  Decoding decoding = {.take_square_root = problem.power == 2,
                       .bias = problem.padding_value,
                       .dtype = problem.dtype};
  if (problem.bounds) {
    VisitDType(problem.dtype, [&]<typename T>() {
      std::memcpy(decoding.bounds, problem.bounds->As<T>().data(),
                  2 * sizeof(T));
    });
  }
  return decoding;
}

}  // namespace

TilePlan::TilePlan(const Problem& problem, const Codec& codec)
    : codec_(codec), decoding_(DecodingOf(problem)) {
  if (problem.bounds) clamp_ = ClampConversion(problem.dtype);
}

std::optional<TilePlan> TilePlan::Create(const Problem& problem,
                                         const Codec& codec,
                                         int64_t max_table_bytes) {
  TilePlan tile(problem, codec);
  const auto room = [&] { return max_table_bytes - tile.table_bytes(); };
  const Encoding encoding = {problem.power, problem.padding_value,
                             problem.dtype};
  Method most = Method::kRuns;
  for (const Pass& pass : ChoosePasses(problem, codec)) {
    if (!tile.AddStep(pass, problem, encoding, room())) return std::nullopt;
    most = std::max(most, pass.method);
  }
  tile.method_ = Name(most);
  if (codec.root) {
    const Pass root = {.cell = tile.steps_.back().outputs, .loop = codec.root};
    if (!tile.AddStep(root, problem, {.power = 1 / problem.power}, room())) {
      return std::nullopt;
    }
  }
  if (problem.divides() && !tile.PlanDivision(problem, room())) {
    return std::nullopt;
  }
  return tile;
}

bool TilePlan::AddStep(const Pass& pass, const Problem& problem,
                       const Encoding& encoding, int64_t max_bytes) {
  std::optional<PassTables> tables =
      TablesOf(pass, codec_.microkernels, encoding, max_bytes);
  if (!tables) return false;
  const int64_t outputs = pass.planes * pass.rows.outputs * tables->out_line;
  int64_t bytes =
      problem.outer * outputs * codec_.microkernels.width + kSlackBytes;
  if (pass.method == Method::kDoubling) bytes *= 2;
  int64_t& buffer = buffer_bytes_[steps_.size() % 2];
  buffer = std::max(buffer, RoundUp(bytes, 64));
  const int64_t work = pass.planes * pass.rows.outputs * tables->line_work;
  steps_.push_back({pass.loop, *std::move(tables), pass.planes,
                    pass.rows.length * pass.columns.length * pass.cell, outputs,
                    work});
  return true;
}

bool TilePlan::PlanDivision(const Problem& problem, int64_t max_bytes) {
  std::vector<Stretch> stretches = {{problem.inner, 1}};
  const auto append = [&](int64_t length, double divisor) {
    if (stretches.empty() || stretches.back().divisor != divisor) {
      stretches.push_back({0, divisor});
    }
    stretches.back().length += length;
  };
  for (auto axis = problem.axes.rbegin(); axis != problem.axes.rend(); ++axis) {
    const std::vector<Stretch> cell = std::exchange(stretches, {});
    const Range steady = cell.size() == 1 ? axis->Steady() : Range{};
    const int64_t most = std::ssize(cell) * (axis->outputs - steady.size()) + 1;
    if (most * int64_t{sizeof(Stretch)} > max_bytes) return false;
    stretches.reserve(most);
    for (int64_t output = 0; output < axis->outputs;) {
      const int64_t count = steady.Contains(output) ? steady.size() : 1;
      const int64_t taps = axis->Divisor(output);
      for (const auto [length, divisor] : cell) {
        append(length * count, divisor * taps);
      }
      output += count;
    }
  }

  if (stretches.size() == 1) {
    decoding_.divisor = stretches[0].divisor;
  } else if (std::ranges::min(stretches, {}, &Stretch::length).length >=
             kMinStretch) {
    stretches_.assign(stretches.begin(), stretches.end());
  } else {
    const int64_t count =
        problem.output_elements() + kSlackBytes / sizeof(float);
    if (count * int64_t{sizeof(float)} > max_bytes) return false;
    divisors_.reserve(count);
    for (int64_t plane = 0; plane < problem.outer; ++plane) {
      for (const auto [length, divisor] : stretches) {
        divisors_.insert(divisors_.end(), length, divisor);
      }
    }
    divisors_.resize(count, 1);
  }
  return true;
}

int64_t TilePlan::table_bytes() const {
  int64_t bytes = sizeof(*this) + stretches_.capacity() * sizeof(Stretch) +
                  divisors_.capacity() * sizeof(float);
  for (const Step& step : steps_) bytes += TableBytes(step.tables);
  return bytes;
}

void TilePlan::Run(Planes planes, std::byte* scratch) const {
  const int64_t count = planes.count;
  std::byte* const out = planes.out;
  const int64_t slack = kSlackBytes / codec_.microkernels.width;
  int64_t outputs = 0;
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Step& step = steps_[i];
    const bool is_last = i + 1 == steps_.size() && !codec_.decode;
    outputs = count * step.outputs;
    planes.pitch = step.pitch;
    planes.count = count * step.planes;
    planes.out = is_last ? out : scratch + i % 2 * buffer_bytes_[0];
    planes.out_size = is_last ? outputs : outputs + slack;
    planes.rows = step.tables.rows;
    planes.runs = step.tables.runs;
    if (count * step.work <= kPieceWork) {
      step.loop(planes, step.tables);
    } else {
      RunInPieces(step.loop, planes, step.tables, codec_.microkernels);
    }
    if (planes.stop->After(outputs)) return;
    if (is_last) break;
    // Stale memory in idle lanes could raise a range error.
    std::memset(planes.out + outputs * codec_.microkernels.width, 0,
                kSlackBytes);
    planes = {
        .in = planes.out, .in_size = planes.out_size, .stop = planes.stop};
  }
  if (codec_.decode) Decode(planes.in, outputs, out);
  if (clamp_) clamp_(out, outputs, out, decoding_);
}

void TilePlan::Decode(const std::byte* totals, int64_t count,
                      std::byte* out) const {
  const Conversion& decode = codec_.decode;
  Decoding decoding = decoding_;
  if (!divisors_.empty()) decoding.divisors = divisors_.data();
  if (stretches_.empty()) return decode(totals, count, out, decoding);
  for (int64_t done = 0; done < count;) {
    for (const auto [length, divisor] : stretches_) {
      decoding.divisor = divisor;
      decode(totals + done * decode.in_width, length,
             out + done * decode.out_width, decoding);
      done += length;
    }
  }
}

}  // namespace tensord::pool
