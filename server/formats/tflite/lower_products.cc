#include "server/formats/tflite/lower_products.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/transpose/transpose.h"
#include "server/formats/common/conv_transpose.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/products.h"
#include "server/formats/tflite/operators.h"
#include "server/formats/tflite/quantization.h"

namespace tensord::formats::tflite_format {
namespace {

// Adds the node's bias, if it has one, along the last axis.
Expr AddBias(const OpContext& context, int index, const Expr& sums) {
  if (!context.Has(index)) return sums;
  ABSL_ASSIGN_OR_RETURN(const TensorType type, context.TypeOf(sums));
  const int64_t features = type.shape.back();
  ABSL_RETURN_IF_ERROR(
      CheckLength("bias", context.type(index).elements(), features));
  const Expr bias = context.Reshape(context.Dequantized(index), {features});
  return context.Map(ElementOp::kAdd, {sums, context.Cast(bias, type.dtype)});
}

absl::Status CheckRanks(const OpContext& context, int rank) {
  ABSL_RETURN_IF_ERROR(
      CheckLength("the input's shape", context.type().rank(), rank));
  return CheckLength("the filter's shape", context.type(1).rank(), rank);
}

absl::StatusOr<bool> IsSame(file::Padding padding) {
  if (padding != file::Padding::SAME && padding != file::Padding::VALID) {
    return Invalid("padding: ", static_cast<int>(padding),
                   " is not SAME or VALID");
  }
  return padding == file::Padding::SAME;
}

// `filter` is in ConvSpec's layout.
template <typename Options>
Expr Convolve(const OpContext& context, const Expr& x, const Expr& filter,
              int64_t groups) {
  const auto& options = context.options<Options>();
  ABSL_ASSIGN_OR_RETURN(const bool same, IsSame(options.padding()));
  return Conv(context, x, filter,
              {.strides = {options.stride_h(), options.stride_w()},
               .dilations = {options.dilation_h(), options.dilation_w()},
               .groups = std::max<int64_t>(groups, 1)},
              same ? ConvPadding::kSameUpper : ConvPadding::kExplicit);
}

// The filter is [features, height, width, channels / groups].
Expr Conv2d(const OpContext& context) {
  ABSL_RETURN_IF_ERROR(CheckRanks(context, 4));
  const int64_t groups =
      context.type().shape[3] / std::max<int64_t>(context.type(1).shape[3], 1);
  const auto multiply = [&](const Expr& x, const Expr& filter) {
    return Convolve<file::Conv>(
        context, x, context.Add(TransposeSpec{{1, 2, 3, 0}}, {filter}), groups);
  };
  return context.Activate(Linear(context, {}, multiply),
                          context.options<file::Conv>().fused());
}

// The filter is [1, height, width, features].
Expr DepthwiseConv2d(const OpContext& context) {
  ABSL_RETURN_IF_ERROR(CheckRanks(context, 4));
  const Dims shape = context.type(1).shape;
  if (shape[0] != 1) {
    return Invalid("filter: its shape ", ToString(shape), " must start with 1");
  }
  const auto multiply = [&](const Expr& x, const Expr& filter) {
    return Convolve<file::DepthwiseConv>(
        context, x, context.Reshape(filter, {shape[1], shape[2], 1, shape[3]}),
        context.type().shape[3]);
  };
  return context.Activate(Linear(context, {.feature_axis = 3}, multiply),
                          context.options<file::DepthwiseConv>().fused());
}

// Its inputs are the result's shape, a filter as for Conv2d(), and the image.
Expr TransposeConv2d(const OpContext& context) {
  const auto& options = context.options<file::TransposeConv>();
  ABSL_ASSIGN_OR_RETURN(const bool same, IsSame(options.padding()));
  ABSL_ASSIGN_OR_RETURN(const Dims shape,
                        context.Ints("output_shape", context.input(0)));
  const Dims filter = context.type(1).shape, image = context.type(2).shape;
  if (shape.size() != 4 || filter.size() != 4 || image.size() != 4 ||
      shape[0] != image[0] || shape[3] != filter[0]) {
    return Invalid("output_shape: ", ToString(shape),
                   " does not suit an input ", ToString(image),
                   " and a filter ", ToString(filter));
  }
  OverlapAddSpec placement = {{shape[1], shape[2]},
                              {options.stride_h(), options.stride_w()},
                              {1, 1},
                              {0, 0}};
  // It is padded as the convolution from the result back to the input is.
  for (int i = 0; same && i < 2; ++i) {
    const int64_t length = placement.lengths[i], stride = placement.strides[i];
    if (length < 1 || stride < 1) break;  // For ConvTranspose() to refuse.
    placement.pads_begin[i] =
        std::max<int64_t>(filter[i + 1] - 1 - (length - 1) % stride, 0) / 2;
  }
  const auto multiply = [&](const Expr& x, const Expr& weights) {
    return ConvTranspose(context, x,
                         context.Add(TransposeSpec{{3, 1, 2, 0}}, {weights}),
                         placement);
  };
  return context.Activate(Linear(context, {.input = 2, .bias = 3}, multiply),
                          options.fused());
}

// The weights are [features, depth].
Expr FullyConnected(const OpContext& context) {
  const auto& options = context.options<file::FullyConnected>();
  if (options.weights_format() != 0 || SizeOf(options.quant_spec()) > 0) {
    return absl::UnimplementedError(
        "not supported: shuffled weights, or a quant_spec");
  }
  ABSL_RETURN_IF_ERROR(
      CheckLength("the weights' shape", context.type(1).rank(), 2));
  const TensorType input = context.type();
  const int64_t depth = context.type(1).shape[1];
  if (depth == 0 || input.elements() % depth != 0) {
    return Invalid("input: ", ToString(input), " is not made of rows of ",
                   depth);
  }
  const Dims rows = options.keep_num_dims()
                        ? input.shape
                        : Dims{input.elements() / depth, depth};
  const auto multiply = [&](const Expr& x, const Expr& weights) {
    return MatMul(context, context.Reshape(x, rows),
                  TransposeMatrices(context, weights));
  };
  return context.Activate(Linear(context, {}, multiply), options.fused());
}

Expr BatchMatMul(const OpContext& context) {
  const auto& options = context.options<file::BatchMatMul>();
  if (std::min(context.type().rank(), context.type(1).rank()) < 2) {
    return Invalid("inputs: ", ToString(context.type()), " and ",
                   ToString(context.type(1)), " each need two axes");
  }
  const auto multiply = [&](const Expr& x, const Expr& y) {
    return MatMul(context, options.adj_x() ? TransposeMatrices(context, x) : x,
                  options.adj_y() ? TransposeMatrices(context, y) : y);
  };
  const int feature_axis = context.type(1).rank() - (options.adj_y() ? 2 : 1);
  return Linear(context, {.feature_axis = feature_axis}, multiply);
}

using enum file::Code;

constexpr OpRegistration kProductTable[] = {
    {CONV_2D, {2, 3}, Conv2d, /*per_channel_input=*/1},
    {DEPTHWISE_CONV_2D, {2, 3}, DepthwiseConv2d, 1},
    {TRANSPOSE_CONV, {3, 4}, TransposeConv2d, 1},
    {FULLY_CONNECTED, {2, 3}, FullyConnected, 1},
    {BATCH_MATMUL, {2}, BatchMatMul, 1},
};

}  // namespace

Expr Linear(const OpContext& context, LinearOperands operands,
            Multiply multiply) {
  constexpr DType kReal = DType::kFloat32;
  const auto [input, weights, bias, feature_axis] = operands;
  const auto of_input = context.type(input).quantization;
  const auto of_weights = context.type(weights).quantization;
  const auto& channels = context.declared_input(weights).channels;
  if (!of_input || (!of_weights && !channels)) {
    return AddBias(
        context, bias,
        multiply(context.Dequantized(input), context.Dequantized(weights)));
  }
  if (channels && channels->axis != feature_axis) {
    return Invalid("quantized_dimension: ", channels->axis,
                   " is not the weights' axis of outputs, ", feature_axis);
  }
  if (context.Has(bias) && Width(context.type(bias).dtype) < 4) {
    return Invalid("bias: ", context.type(bias).dtype,
                   " must have 32 or 64 bits");
  }
  const Expr sums = multiply(
      Center(context, context.input(input), *of_input, kReal),
      channels ? Center(context, context.input(weights), *channels, kReal)
               : Center(context, context.input(weights), *of_weights, kReal));
  const Expr scale = context.MapWith(
      ElementOp::kMul,
      channels ? Expr(context.builder().AddWeight(channels->scales))
               : context.Literal(of_weights->scale, kReal),
      of_input->scale);
  // An integer bias counts in the steps of the sums, whatever its own scale.
  if (context.Has(bias) && IsInteger(context.type(bias).dtype)) {
    return context.Map(ElementOp::kMul, {AddBias(context, bias, sums), scale});
  }
  return AddBias(context, bias, context.Map(ElementOp::kMul, {sums, scale}));
}

absl::Span<const OpRegistration> ProductOperators() { return kProductTable; }

}  // namespace tensord::formats::tflite_format
