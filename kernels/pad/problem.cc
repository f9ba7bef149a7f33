#include "kernels/pad/problem.h"

#include <algorithm>
#include <limits>
#include <string_view>
#include <utility>

#include "absl/numeric/int128.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace tensord::pad {
namespace {

// The axes that the amounts belong to.
absl::StatusOr<Dims> ResolveAxes(const Dims& named, int rank) {
  Dims axes;
  bool taken[kMaxRank] = {};
  for (size_t i = 0; i < (named.empty() ? rank : named.size()); ++i) {
    ABSL_ASSIGN_OR_RETURN(
        const int axis,
        ResolveAxis("axes", named.empty() ? i : named[i], rank));
    if (std::exchange(taken[axis], true)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "axes: ", ToString(named), " names axis ", axis, " more than once"));
    }
    axes.push_back(axis);
  }
  return axes;
}

// One amount for every axis.
absl::StatusOr<Dims> Spread(std::string_view field, const Dims& amounts,
                            const Dims& axes, int rank) {
  if (!amounts.empty() && amounts.size() != axes.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat(field, ": ", ToString(amounts),
                     " must be empty or have one amount for each of the ",
                     axes.size(), " axes"));
  }
  Dims spread(rank, 0);
  for (size_t i = 0; i < amounts.size(); ++i) spread[axes[i]] = amounts[i];
  return spread;
}

// Checks that `spec` can take a border of `amount` from `length` elements.
absl::Status CheckBorder(const PadSpec& spec, std::string_view field,
                         int64_t amount, int axis, int64_t length) {
  if (amount <= 0 || spec.mode == PadMode::kConstant) return absl::OkStatus();
  if (length == 0) {
    return absl::InvalidArgumentError(absl::StrCat(
        field, ": ", amount, " extends axis ", axis, ", which is ",
        spec.mode == PadMode::kWrap ? "empty after any cropping" : "empty",
        "; only CONSTANT can do that"));
  }
  const bool reflect = spec.mode == PadMode::kReflect;
  const int64_t most = reflect ? length - 1 : length;
  if ((reflect || spec.mode == PadMode::kSymmetric) && !spec.repeat_mirror &&
      amount > most) {
    return absl::InvalidArgumentError(absl::StrCat(
        field, ": ", amount, " is too much for axis ", axis, " of length ",
        length, "; ", reflect ? "REFLECT" : "SYMMETRIC", " takes up to ", most,
        " unless repeat_mirror is set"));
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> OutputLength(const PadSpec& spec, int axis,
                                     int64_t length, int64_t begin,
                                     int64_t end) {
  const absl::int128 output = absl::int128(length) + begin + end;
  absl::int128 source = length;
  if (spec.mode == PadMode::kWrap) {
    source +=
        absl::int128(std::min<int64_t>(begin, 0)) + std::min<int64_t>(end, 0);
  }
  const auto describe = [&](std::string_view outcome) {
    return absl::StrCat("begin: ", begin, " and end: ", end, " take axis ",
                        axis, " of length ", length, outcome);
  };
  if (output < 0 || source < 0) {
    return absl::InvalidArgumentError(describe(" to a negative length"));
  }
  const auto available = static_cast<int64_t>(source);
  ABSL_RETURN_IF_ERROR(CheckBorder(spec, "begin", begin, axis, available));
  ABSL_RETURN_IF_ERROR(CheckBorder(spec, "end", end, axis, available));
  if (output > std::numeric_limits<int64_t>::max()) {
    return absl::ResourceExhaustedError(
        describe(" over the limit of 2^63 - 1"));
  }
  return static_cast<int64_t>(output);
}

}  // namespace

absl::StatusOr<Problem> Resolve(const PadSpec& spec, const TensorType& input) {
  const int rank = input.rank();
  Problem problem{spec.mode, Width(input.dtype), input.shape};
  ABSL_ASSIGN_OR_RETURN(const Dims axes, ResolveAxes(spec.axes, rank));
  ABSL_ASSIGN_OR_RETURN(problem.begin, Spread("begin", spec.begin, axes, rank));
  ABSL_ASSIGN_OR_RETURN(problem.end, Spread("end", spec.end, axes, rank));
  for (int axis = 0; axis < rank; ++axis) {
    ABSL_ASSIGN_OR_RETURN(problem.output.emplace_back(),
                          OutputLength(spec, axis, input.shape[axis],
                                       problem.begin[axis], problem.end[axis]));
  }
  if (spec.mode == PadMode::kConstant) {
    const int64_t zero = input.quantization.value_or(Quantization()).zero_point;
    const absl::Status fits = StoreScalar(spec.value.value_or(zero),
                                          input.dtype, problem.fill.data());
    if (!fits.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat("value: ", fits.message()));
    }
  }
  return problem;
}

}  // namespace tensord::pad
