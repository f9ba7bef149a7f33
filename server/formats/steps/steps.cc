#include "server/formats/steps/steps.h"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "kernels/pad/pad.h"
#include "kernels/pool/pool.h"
#include "kernels/reduce/reduce.h"
#include "kernels/transpose/transpose.h"
#include "server/graph/ir/builder.h"
#include "tensord/v1/tensord.pb.h"

namespace tensord {
namespace {

// Our enums list the API's values in its order, without "unspecified".
template <typename To, typename From>
absl::StatusOr<To> Convert(std::string_view field, From value, From first) {
  const auto* values = google::protobuf::GetEnumDescriptor<From>();
  if (value >= first && values->FindValueByNumber(value) != nullptr) {
    return static_cast<To>(value - first);
  }
  std::string message = absl::StrCat(
      field, ": ", value == 0 ? "not set" : absl::StrCat(value, " is unknown"),
      "; it must be one of ");
  for (int i = first; i < values->value_count(); ++i) {
    absl::StrAppend(&message, i == first ? "" : ", ", values->value(i)->name());
  }
  return absl::InvalidArgumentError(message);
}

Dims Convert(const google::protobuf::RepeatedField<int64_t>& list) {
  return {list.begin(), list.end()};
}

Quantization Convert(const v1::Quantization& quantization) {
  return {quantization.scale(), quantization.zero_point()};
}

std::optional<Scalar> Convert(const v1::Scalar& scalar) {
  if (scalar.has_real()) return scalar.real();
  if (scalar.has_integer()) return scalar.integer();
  if (scalar.has_unsigned_integer()) return scalar.unsigned_integer();
  return std::nullopt;
}

absl::StatusOr<TensorType> Convert(const v1::Tensor& tensor) {
  TensorType type{.shape = Convert(tensor.shape())};
  ABSL_ASSIGN_OR_RETURN(type.dtype,
                        Convert<DType>("dtype", tensor.dtype(), v1::BOOL));
  if (tensor.has_quantization()) {
    type.quantization = Convert(tensor.quantization());
  }
  return type;
}

absl::StatusOr<Operation> Convert(const v1::Pad& pad) {
  PadSpec spec{.begin = Convert(pad.begin()),
               .end = Convert(pad.end()),
               .axes = Convert(pad.axes()),
               .value = Convert(pad.value()),
               .repeat_mirror = pad.repeat_mirror()};
  ABSL_ASSIGN_OR_RETURN(
      spec.mode, Convert<PadMode>("mode", pad.mode(), v1::Pad::CONSTANT));
  return Operation(std::move(spec));
}

absl::StatusOr<Operation> Convert(const v1::Reduce& reduce) {
  ReduceSpec spec{.axes = Convert(reduce.axes()),
                  .keep_dims = reduce.keep_dims(),
                  .noop_with_empty_axes = reduce.noop_with_empty_axes(),
                  .select_last_index = reduce.select_last_index()};
  ABSL_ASSIGN_OR_RETURN(
      spec.kind, Convert<ReduceKind>("kind", reduce.kind(), v1::Reduce::SUM));
  if (reduce.has_output_quantization()) {
    spec.output_quantization = Convert(reduce.output_quantization());
  }
  return Operation(std::move(spec));
}

absl::StatusOr<Operation> Convert(const v1::Pool& pool) {
  using v1::Pool;
  PoolSpec spec{.window = Convert(pool.window()),
                .strides = Convert(pool.strides()),
                .dilations = Convert(pool.dilations()),
                .pads_begin = Convert(pool.pads_begin()),
                .pads_end = Convert(pool.pads_end()),
                .ceil_mode = pool.ceil_mode(),
                .count_padding = pool.count_padding(),
                .output_size = Convert(pool.output_size())};
  if (pool.has_p()) spec.p = pool.p();
  ABSL_ASSIGN_OR_RETURN(spec.kind,
                        Convert<PoolKind>("kind", pool.kind(), Pool::MAX));
  ABSL_ASSIGN_OR_RETURN(
      spec.layout,
      Convert<PoolLayout>("layout", pool.layout(), Pool::CHANNELS_FIRST));
  ABSL_ASSIGN_OR_RETURN(
      spec.padding,
      Convert<PoolPadding>("padding", pool.padding(), Pool::EXPLICIT));
  ABSL_ASSIGN_OR_RETURN(
      spec.activation,
      Convert<Activation>("activation", pool.activation(), Pool::NONE));
  return Operation(std::move(spec));
}

absl::StatusOr<Operation> Convert(const v1::Step& step) {
  if (step.has_pad()) return Convert(step.pad());
  if (step.has_reduce()) return Convert(step.reduce());
  if (step.has_pool()) return Convert(step.pool());
  return Operation(TransposeSpec{Convert(step.transpose().perm())});
}

// An option from a newer API would change the result, so it cannot be skipped.
absl::Status RefuseUnknownFields(const google::protobuf::Message& message,
                                 const std::string& path) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  if (const auto& unknown = reflection.GetUnknownFields(message);
      !unknown.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, ": field number ", unknown.field(0).number(),
                     " is not an option that this server knows"));
  }
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const auto* field : fields) {
    if (field->message_type() == nullptr) continue;
    ABSL_RETURN_IF_ERROR(
        RefuseUnknownFields(reflection.GetMessage(message, field),
                            absl::StrCat(path, ".", field->name())));
  }
  return absl::OkStatus();
}

absl::StatusOr<Value> AddStep(const v1::Step& step, int index, Value input,
                              GraphBuilder& builder) {
  std::string path = absl::StrCat("steps[", index, "]");
  ABSL_RETURN_IF_ERROR(RefuseUnknownFields(step, path));
  if (step.op_case() == v1::Step::OP_NOT_SET) {
    return absl::InvalidArgumentError(absl::StrCat(
        path, ": empty; it must hold a pad, reduce, transpose or pool"));
  }
  absl::StrAppend(
      &path, ".",
      v1::Step::descriptor()->FindFieldByNumber(step.op_case())->name(), ".");
  ABSL_ASSIGN_OR_RETURN(Operation operation, Convert(step),
                        _.SetPrepend() << path);
  ABSL_ASSIGN_OR_RETURN(const Value output,
                        builder.Add(std::move(operation), {input}),
                        _.SetPrepend() << path);
  return output;
}

}  // namespace

absl::StatusOr<Graph> GraphOfSteps(const v1::RunRequest& request,
                                   const Limits& limits) {
  if (!request.has_input()) {
    return absl::InvalidArgumentError(
        "input: not set; a request needs a tensor");
  }
  if (request.steps().empty()) {
    return absl::InvalidArgumentError(
        "steps: empty; a request needs at least one");
  }
  if (request.steps_size() > kMaxSteps) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "steps: ", request.steps_size(), " are over the limit of ", kMaxSteps));
  }
  GraphBuilder builder(limits);
  ABSL_ASSIGN_OR_RETURN(TensorType type, Convert(request.input()),
                        _.SetPrepend() << "input.");
  ABSL_ASSIGN_OR_RETURN(Value value, builder.AddInput(std::move(type)),
                        _.SetPrepend() << "input.");
  for (int i = 0; i < request.steps_size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(value, AddStep(request.steps(i), i, value, builder));
  }
  return std::move(builder).Finish({value});
}

void Describe(const TensorType& type, v1::Tensor& tensor) {
  tensor.set_dtype(
      static_cast<v1::DataType>(v1::BOOL + static_cast<int>(type.dtype)));
  tensor.mutable_shape()->Assign(type.shape.begin(), type.shape.end());
  if (type.quantization) {
    tensor.mutable_quantization()->set_scale(type.quantization->scale);
    tensor.mutable_quantization()->set_zero_point(
        type.quantization->zero_point);
  }
}

}  // namespace tensord
