// Fourier transforms, and their windows.

#include <cmath>
#include <numbers>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status_macros.h"
#include "kernels/copy/view.h"
#include "kernels/dft/dft.h"
#include "kernels/pad/pad.h"
#include "kernels/transpose/transpose.h"
#include "server/formats/common/errors.h"
#include "server/formats/common/movement.h"
#include "server/formats/onnx/node_context.h"

namespace tensord::formats::onnx_format {
namespace {

absl::Status CheckSamples(std::string_view field, int64_t count) {
  if (count >= 1 && count <= DftSpec::kMaxLength) return absl::OkStatus();
  return Invalid(field, ": ", count, " must be from 1 to ",
                 DftSpec::kMaxLength);
}

DType TransformType(DType dtype) {
  return dtype == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
}

// A constant of `dtype`, whose elements in row-major order are `at` 0, 1, ...
Expr Tabulate(const Emitter& emit, Dims shape, DType dtype,
              absl::FunctionRef<double(int64_t)> at) {
  const TensorType type = {DType::kFloat64, std::move(shape)};
  const auto fill = [&](std::byte* out) {
    for (int64_t i = 0; i < type.elements(); ++i) {
      reinterpret_cast<double*>(out)[i] = at(i);
    }
  };
  return emit.Cast(emit.builder().AddConstant(Constant(type, fill)), dtype);
}

// Crops the samples of [..., samples, parts], or adds zeros to them.
Expr FitSamples(const Emitter& emit, const Expr& x, int64_t count) {
  ABSL_ASSIGN_OR_RETURN(const TensorType type, emit.TypeOf(x));
  const int axis = type.rank() - 2;
  if (type.shape[axis] == count) return x;
  return emit.Add(
      PadSpec{.begin = {0}, .end = {count - type.shape[axis]}, .axes = {axis}},
      {x});
}

// It is the conjugate of the forward transform of the conjugate, over `length`.
Expr InverseDft(const Emitter& emit, const Expr& spectrum, int64_t length) {
  ABSL_ASSIGN_OR_RETURN(const TensorType type, emit.TypeOf(spectrum));
  const auto conjugate = [&](const Expr& x, int64_t parts, double scale) {
    const auto factor = [&](int64_t part) {
      return part == 0 ? scale : -scale;
    };
    return emit.Map(ElementOp::kMul,
                    {x, Tabulate(emit, {parts}, type.dtype, factor)});
  };
  const Expr x =
      conjugate(FitSamples(emit, spectrum, length), type.shape.back(), 1);
  return conjugate(emit.Add(DftSpec{}, {x}), 2, 1.0 / length);
}

// Each bin of a real signal's half spectrum also stands for its conjugate,
// which adds as much to the real part. The first has none, nor has a middle
// one.
Expr InverseRealDft(const Emitter& emit, const Expr& half, int64_t length) {
  ABSL_ASSIGN_OR_RETURN(const TensorType type, emit.TypeOf(half));
  const int64_t bins = length / 2 + 1;
  const Expr counts = Tabulate(emit, {bins, 1}, type.dtype, [&](int64_t bin) {
    return bin == 0 || 2 * bin == length ? 1.0 : 2.0;
  });
  const Expr spectrum =
      emit.Map(ElementOp::kMul, {FitSamples(emit, half, bins), counts});
  return Slice(emit, InverseDft(emit, spectrum, length),
               {AxisSlice{.axis = -1, .end = 1}});
}

absl::StatusOr<int> SignalAxis(const NodeContext& context) {
  int64_t stated = context.opset() < 20 ? 1 : -2;
  if (context.Has("axis")) {
    ABSL_ASSIGN_OR_RETURN(stated, context.OneInt("axis", context["axis"]));
  }
  const int rank = context.type().rank();
  ABSL_ASSIGN_OR_RETURN(const int axis, ResolveAxis("axis", stated, rank));
  if (axis < rank - 1) return axis;
  return Invalid("axis: ", stated, " is that of the real and imaginary parts");
}

Expr Dft(const NodeContext& context) {
  const TensorType input = context.type();
  if (!IsFloat(input.dtype) || input.rank() < 2 || input.shape.back() < 1 ||
      input.shape.back() > 2) {
    return Invalid("input: ", ToString(input),
                   " must be floats of [..., length, 1 or 2]");
  }
  const bool inverse = context.Flag("inverse");
  const bool onesided = context.Flag("onesided");
  ABSL_ASSIGN_OR_RETURN(const int axis, SignalAxis(context));
  int64_t length = input.shape[axis];
  if (inverse && onesided) length = 2 * (length - 1);
  if (context.Has("dft_length")) {
    ABSL_ASSIGN_OR_RETURN(length,
                          context.OneInt("dft_length", context["dft_length"]));
  }
  ABSL_RETURN_IF_ERROR(CheckSamples("dft_length", length));

  TransposeSpec swap = {Sequence(0, input.rank())};
  std::swap(swap.perm[axis], swap.perm[input.rank() - 2]);
  const Expr x = context.Add(
      swap, {context.Cast(context.input(), TransformType(input.dtype))});
  const Expr y =
      inverse
          ? (onesided ? InverseRealDft : InverseDft)(context, x, length)
          : context.Add(DftSpec{onesided}, {FitSamples(context, x, length)});
  return context.Cast(context.Add(swap, {y}), input.dtype);
}

absl::StatusOr<int64_t> FrameLength(const NodeContext& context) {
  if (context.Has("frame_length")) {
    return context.OneInt("frame_length", context["frame_length"]);
  }
  if (!context.Has("window")) return context.type().shape[1];
  ABSL_ASSIGN_OR_RETURN(const TensorType window,
                        context.TypeOf(context["window"]));
  return window.elements();
}

Expr Stft(const NodeContext& context) {
  const TensorType signal = context.type();
  // PyTorch's older exporter leaves out a real signal's last axis.
  const int64_t parts = signal.rank() == 3 ? signal.shape[2] : 1;
  if (!IsFloat(signal.dtype) || signal.rank() < 2 || signal.rank() > 3 ||
      parts < 1 || parts > 2) {
    return Invalid("signal: ", ToString(signal),
                   " must be floats of [batch, length, 1 or 2]");
  }
  const int64_t batch = signal.shape[0], samples = signal.shape[1];
  ABSL_ASSIGN_OR_RETURN(const int64_t step,
                        context.OneInt("frame_step", context["frame_step"]));
  if (step < 1) return Invalid("frame_step: ", step, " is below 1");
  ABSL_ASSIGN_OR_RETURN(const int64_t length, FrameLength(context));
  ABSL_RETURN_IF_ERROR(CheckSamples("frame_length", length));
  if (length > samples) {
    return Invalid("signal: its ", samples, " samples do not fill a frame of ",
                   length);
  }

  const DType wide = TransformType(signal.dtype);
  const int64_t count = (samples - length) / step + 1;
  Expr frames = context.Add(
      ViewSpec{{batch, count, length, parts},
               {samples * parts, count > 1 ? step * parts : 0, parts, 1}},
      {context.Cast(context.input(), wide)});
  if (context.Has("window")) {
    ABSL_ASSIGN_OR_RETURN(const TensorType window,
                          context.TypeOf(context["window"]));
    if (window.dtype != signal.dtype || window.shape != Dims{length}) {
      return Invalid("window: ", ToString(window), " must be ",
                     ToString(TensorType{signal.dtype, {length}}),
                     ", as a frame is");
    }
    const Expr column = context.Reshape(context["window"], {length, 1});
    frames = context.Map(ElementOp::kMul, {frames, context.Cast(column, wide)});
  }
  return context.Cast(
      context.Add(DftSpec{.onesided = context.Flag("onesided", true)},
                  {frames}),
      signal.dtype);
}

// a0 - a1 cos(t) + a2 cos(2t), for t from 0 to 2 pi.
Expr CosineWindow(const NodeContext& context, double a0, double a1, double a2) {
  ABSL_ASSIGN_OR_RETURN(const int64_t size,
                        context.OneInt("size", context["size"]));
  ABSL_RETURN_IF_ERROR(CheckSamples("size", size));
  const int64_t period = context.Flag("periodic", true) ? size : size - 1;
  const DType dtype = context.DTypeOf("output_datatype", DType::kFloat32);
  return Tabulate(context, {size}, dtype, [&](int64_t i) {
    if (period == 0) return 1.0;  // As in NumPy and PyTorch.
    const double t = 2 * std::numbers::pi * i / period;
    return a0 - a1 * std::cos(t) + a2 * std::cos(2 * t);
  });
}

Expr HannWindow(const NodeContext& context) {
  return CosineWindow(context, 0.5, 0.5, 0);
}

Expr HammingWindow(const NodeContext& context) {
  return CosineWindow(context, 25.0 / 46, 21.0 / 46, 0);
}

Expr BlackmanWindow(const NodeContext& context) {
  return CosineWindow(context, 0.42, 0.5, 0.08);
}

constexpr std::string_view kWindowAttributes =
    "output_datatype:dtype periodic:int";

constexpr OpSchema kSignalTable[] = {
    {"HannWindow", 17, HannWindow, "size", kWindowAttributes},
    {"HammingWindow", 17, HammingWindow, "size", kWindowAttributes},
    {"BlackmanWindow", 17, BlackmanWindow, "size", kWindowAttributes},
    {"DFT", 17, Dft, "input dft_length? axis?",
     "axis:int inverse:int onesided:int"},
    {"STFT", 17, Stft, "signal frame_step window? frame_length?",
     "onesided:int"},
};

}  // namespace

absl::Span<const OpSchema> SignalOperators() { return kSignalTable; }

}  // namespace tensord::formats::onnx_format
