#include "kernels/matmul/gemm.h"

#include "kernels/matmul/microkernel.h"
#include "kernels/matmul/pack.h"

namespace tensord::matmul {

int64_t GemmShape::panel_size() const {
  return RoundUp(depth, PackSpec::kRowBlock) * b_stride;
}

// With B in main memory, our loop is 30% faster at 12 rows, 10% at 48, and
// level at about 200.
bool PrefersOnednn(int64_t rows, Backend backend) {
  constexpr int64_t kFewRows = 64;
  return backend == Backend::kOnednn ||
         (backend == Backend::kAuto && rows > kFewRows);
}

Gemm::Gemm(const GemmShape& shape, bool onednn) : shape_(shape) {
  const auto& [dtype, rows, depth, columns, a_stride, b_stride, packed] = shape;
  // Without VNNI, oneDNN adds pairs of products in 16 bits, which saturate.
  const bool bytes = dtype == DType::kUint8;
  if (!onednn || (bytes ? !onednn::UsesVnni() : dtype != DType::kFloat32)) {
    return;
  }
  const int64_t cell = 4 / Width(dtype);
  primitive_ = onednn::Primitive::Matmul(
      {dtype, {rows, depth * cell}, {a_stride * cell, 1}},
      {bytes ? DType::kInt8 : dtype, {depth * cell, columns}, {b_stride, 1}},
      packed ? b_stride : 0,
      onednn::View::Dense(bytes ? DType::kInt32 : dtype, {rows, columns}));
}

std::string_view Gemm::name() const {
  return primitive_ ? primitive_->name() : std::string_view("simd:matmul");
}

int64_t Gemm::scratch_bytes() const {
  return primitive_ ? RoundUp(primitive_->scratch_bytes(), 64)
                    : MultiplyScratchBytes(shape_);
}

// oneDNN does not report it, so this is generous.
int64_t Gemm::code_bytes() const { return primitive_ ? 64 << 10 : 0; }

void Gemm::Run(const void* a, const void* b, const Sink& sink,
               std::byte* scratch) const {
  if (!primitive_) return Multiply(shape_, a, b, sink, scratch);
  primitive_->Run(static_cast<const std::byte*>(a),
                  static_cast<std::byte*>(sink.out), scratch, SerialPool(),
                  static_cast<const std::byte*>(b));
}

}  // namespace tensord::matmul
