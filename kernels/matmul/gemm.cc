#include "kernels/matmul/gemm.h"

#include "hwy/targets.h"
#include "kernels/matmul/microkernel.h"
#include "kernels/matmul/pack.h"

namespace tensord::matmul {

int64_t GemmShape::panel_size() const {
  return RoundUp(depth, PackSpec::kRowBlock) * b_stride;
}

// On Zen 3, with B in main memory, our loop is 55% faster at 12 rows and 20% at
// 49. It is 65% faster at a depth of 16 and 23% at 64, where the steps of a
// Sink weigh most. On large products the two are within 6%.
bool PrefersOnednn(DType dtype, int64_t rows, int64_t depth, Backend backend) {
  if (backend != Backend::kAuto) return backend == Backend::kOnednn;
  // It has instructions that we are not compiled for: AMX, VNNI without
  // AVX-512, and the first processors' AVX-512.
  const bool better_equipped =
      dtype == DType::kUint8 ||
      (onednn::UsesAvx512() && (hwy::SupportedTargets() & HWY_AVX3_DL) == 0);
  return better_equipped ? rows > kFewRows : rows > 256 && depth >= 512;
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

// oneDNN does not report it. This is how a server's memory grows with each.
int64_t Gemm::code_bytes() const { return primitive_ ? 384 << 10 : 0; }

void Gemm::Run(const void* a, const void* b, const Sink& sink,
               std::byte* scratch, absl::Span<const char> next) const {
  if (!primitive_) return Multiply(shape_, a, b, sink, scratch, next);
  primitive_->Run(static_cast<const std::byte*>(a),
                  static_cast<std::byte*>(sink.out), scratch, SerialPool(),
                  static_cast<const std::byte*>(b));
}

}  // namespace tensord::matmul
