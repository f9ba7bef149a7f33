// Steps written as expressions:
//
//   Pool({.kind = v1::Pool::MAX, .window = {2, 2}, .strides = {2, 2}})
//
// The fields are those of tensord.proto, which says what they mean. The server
// validates them.

#ifndef TENSORD_CLIENT_CPP_STEPS_H_
#define TENSORD_CLIENT_CPP_STEPS_H_

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "client/cpp/tensor.h"
#include "tensord/v1/tensord.pb.h"

namespace tensord::client {

using Scalar = std::variant<int64_t, uint64_t, double>;

struct PadOptions {
  std::vector<int64_t> begin;
  std::vector<int64_t> end;
  std::vector<int64_t> axes;
  v1::Pad::Mode mode = v1::Pad::CONSTANT;
  std::optional<Scalar> value;
  bool repeat_mirror = false;
};

struct ReduceOptions {
  v1::Reduce::Kind kind = v1::Reduce::KIND_UNSPECIFIED;
  std::vector<int64_t> axes;
  bool keep_dims = false;
  bool noop_with_empty_axes = false;
  bool select_last_index = false;
  std::optional<Quantization> output_quantization;
};

struct PoolOptions {
  v1::Pool::Kind kind = v1::Pool::KIND_UNSPECIFIED;
  v1::Pool::Layout layout = v1::Pool::CHANNELS_FIRST;
  std::vector<int64_t> window;
  std::vector<int64_t> strides;
  std::vector<int64_t> dilations;
  v1::Pool::Padding padding = v1::Pool::EXPLICIT;
  std::vector<int64_t> pads_begin;
  std::vector<int64_t> pads_end;
  bool ceil_mode = false;
  bool count_padding = false;
  std::optional<double> p;
  v1::Pool::Activation activation = v1::Pool::NONE;
  std::vector<int64_t> output_size;
};

v1::Step Pad(const PadOptions& options);
v1::Step Reduce(const ReduceOptions& options);
v1::Step Transpose(const std::vector<int64_t>& perm = {});
v1::Step Pool(const PoolOptions& options);

}  // namespace tensord::client

#endif  // TENSORD_CLIENT_CPP_STEPS_H_
