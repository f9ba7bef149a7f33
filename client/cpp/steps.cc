#include "client/cpp/steps.h"

namespace tensord::client {
namespace {

void Assign(const std::vector<int64_t>& list,
            google::protobuf::RepeatedField<int64_t>* field) {
  field->Assign(list.begin(), list.end());
}

void Assign(const Scalar& value, v1::Scalar* field) {
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    field->set_integer(*integer);
  } else if (const auto* unsigned_integer = std::get_if<uint64_t>(&value)) {
    field->set_unsigned_integer(*unsigned_integer);
  } else {
    field->set_real(std::get<double>(value));
  }
}

}  // namespace

v1::Step Pad(const PadOptions& options) {
  v1::Step step;
  v1::Pad& pad = *step.mutable_pad();
  Assign(options.begin, pad.mutable_begin());
  Assign(options.end, pad.mutable_end());
  Assign(options.axes, pad.mutable_axes());
  pad.set_mode(options.mode);
  if (options.value) Assign(*options.value, pad.mutable_value());
  pad.set_repeat_mirror(options.repeat_mirror);
  return step;
}

v1::Step Reduce(const ReduceOptions& options) {
  v1::Step step;
  v1::Reduce& reduce = *step.mutable_reduce();
  reduce.set_kind(options.kind);
  Assign(options.axes, reduce.mutable_axes());
  reduce.set_keep_dims(options.keep_dims);
  reduce.set_noop_with_empty_axes(options.noop_with_empty_axes);
  reduce.set_select_last_index(options.select_last_index);
  if (options.output_quantization) {
    v1::Quantization& quantization = *reduce.mutable_output_quantization();
    quantization.set_scale(options.output_quantization->scale);
    quantization.set_zero_point(options.output_quantization->zero_point);
  }
  return step;
}

v1::Step Transpose(const std::vector<int64_t>& perm) {
  v1::Step step;
  Assign(perm, step.mutable_transpose()->mutable_perm());
  return step;
}

v1::Step Pool(const PoolOptions& options) {
  v1::Step step;
  v1::Pool& pool = *step.mutable_pool();
  pool.set_kind(options.kind);
  pool.set_layout(options.layout);
  Assign(options.window, pool.mutable_window());
  Assign(options.strides, pool.mutable_strides());
  Assign(options.dilations, pool.mutable_dilations());
  pool.set_padding(options.padding);
  Assign(options.pads_begin, pool.mutable_pads_begin());
  Assign(options.pads_end, pool.mutable_pads_end());
  pool.set_ceil_mode(options.ceil_mode);
  pool.set_count_padding(options.count_padding);
  if (options.p) pool.set_p(*options.p);
  pool.set_activation(options.activation);
  Assign(options.output_size, pool.mutable_output_size());
  return step;
}

}  // namespace tensord::client
