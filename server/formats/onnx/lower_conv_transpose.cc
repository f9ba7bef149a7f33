// ConvTranspose.

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
#include "server/formats/common/conv_transpose.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/products.h"
#include "server/formats/onnx/lower_products.h"
#include "server/formats/onnx/node_context.h"

namespace tensord::formats::onnx_format {
namespace {

// `count` amounts, which are `least` unless they are given.
absl::StatusOr<Dims> AmountsOf(const NodeContext& context,
                               std::string_view name, size_t count,
                               int64_t least) {
  ABSL_ASSIGN_OR_RETURN(Dims amounts, context.IntsOf(name));
  if (amounts.empty()) return Dims(count, least);
  ABSL_RETURN_IF_ERROR(CheckLength(name, amounts.size(), count));
  const auto [low, high] = std::ranges::minmax(amounts);
  if (low >= least && high <= OverlapAddSpec::kMaxAmount) return amounts;
  return Invalid(name, ": ", ToString(amounts), " must be from ", least, " to ",
                 OverlapAddSpec::kMaxAmount);
}

// Empty unless it is given. Some exporters include the batch and the channels.
absl::StatusOr<Dims> StatedLengths(const NodeContext& context, size_t axes) {
  ABSL_ASSIGN_OR_RETURN(Dims lengths, context.IntsOf("output_shape"));
  if (lengths.empty()) return lengths;
  const size_t skipped = lengths.size() == axes + 2 ? 2 : 0;
  ABSL_ASSIGN_OR_RETURN(lengths,
                        AmountsOf(context, "output_shape", skipped + axes, 1));
  return Dims(lengths.begin() + skipped, lengths.end());
}

absl::StatusOr<OverlapAddSpec> PlacementOf(const NodeContext& context,
                                           DimsView input, DimsView window) {
  enum class AutoPad { kNotSet, kValid, kSameUpper, kSameLower };
  using enum AutoPad;
  const AutoPad auto_pad =
      context.Choice("auto_pad", {kNotSet, kValid, kSameUpper, kSameLower});
  const size_t axes = window.size();
  OverlapAddSpec spec;
  ABSL_ASSIGN_OR_RETURN(spec.strides, AmountsOf(context, "strides", axes, 1));
  ABSL_ASSIGN_OR_RETURN(spec.dilations,
                        AmountsOf(context, "dilations", axes, 1));
  ABSL_ASSIGN_OR_RETURN(const Dims pads,
                        AmountsOf(context, "pads", 2 * axes, 0));
  ABSL_ASSIGN_OR_RETURN(const Dims extra,
                        AmountsOf(context, "output_padding", axes, 0));
  ABSL_ASSIGN_OR_RETURN(const Dims stated, StatedLengths(context, axes));

  for (size_t i = 0; i < axes; ++i) {
    const auto span = [](int64_t count, int64_t step) {
      return SaturatingMul(std::max<int64_t>(count - 1, 0), step);
    };
    const int64_t full = SaturatingAdd(
        SaturatingAdd(span(input[i], spec.strides[i]), 1 + extra[i]),
        span(window[i], spec.dilations[i]));
    int64_t length = full;
    if (!stated.empty()) {
      length = stated[i];
    } else if (auto_pad == kNotSet) {
      length -= pads[i] + pads[axes + i];
    } else if (auto_pad != kValid) {
      // As in ONNX Runtime, "same" only ever crops.
      length = std::min(full, SaturatingMul(input[i], spec.strides[i]));
    }
    spec.lengths.push_back(length);
    if (stated.empty() && auto_pad == kNotSet) {
      spec.pads_begin.push_back(pads[i]);
    } else {
      const int64_t excess = std::max<int64_t>(full - length, 0);
      spec.pads_begin.push_back(auto_pad == kSameUpper ? excess / 2
                                                       : CeilDiv(excess, 2));
    }
  }
  return spec;
}

Expr ConvTranspose(const NodeContext& context) {
  const TensorType input = context.type(0), weights = context.type(1);
  if (weights.rank() < 3 || weights.rank() != input.rank()) {
    return Invalid("W: ", ToString(weights), " and the input's ",
                   ToString(input), " need one rank, of at least 3");
  }
  const Dims window(weights.shape.begin() + 2, weights.shape.end());
  ABSL_ASSIGN_OR_RETURN(const Dims stated, context.IntsOf("kernel_shape"));
  if (!stated.empty() && stated != window) {
    return Invalid("kernel_shape: ", ToString(stated),
                   " is not the filter's window, ", ToString(window));
  }
  ABSL_ASSIGN_OR_RETURN(
      OverlapAddSpec placement,
      PlacementOf(context, DimsView(input.shape).subspan(2), window));
  Expr y = ToChannelsFirst(
      context,
      formats::ConvTranspose(context, ToChannelsLast(context, context["X"]),
                             ToChannelsLast(context, context["W"]),
                             std::move(placement), context.Int("group", 1)));
  if (!context.Has("B")) return y;
  return context.Map(ElementOp::kAdd,
                     {y, PerChannel(context, "B", context["B"], y)});
}

constexpr OpSchema kConvTransposeTable[] = {
    {"ConvTranspose", 1, ConvTranspose, "X W B?",
     "auto_pad:NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations:ints group:int "
     "kernel_shape:ints output_padding:ints output_shape:ints pads:ints "
     "strides:ints"},
};

}  // namespace

absl::Span<const OpSchema> ConvTransposeOperators() {
  return kConvTransposeTable;
}

}  // namespace tensord::formats::onnx_format
