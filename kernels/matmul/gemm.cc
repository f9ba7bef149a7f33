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
  if (!onednn) return;
  constexpr DType kFloat32 = DType::kFloat32;
  const auto& [rows, depth, columns, a_stride, b_stride, packed] = shape;
  primitive_ = onednn::Primitive::Matmul(
      {kFloat32, {rows, depth}, {a_stride, 1}},
      {kFloat32, {depth, columns}, {b_stride, 1}}, packed ? b_stride : 0,
      onednn::View::Dense(kFloat32, {rows, columns}));
}

std::string_view Gemm::name() const {
  return primitive_ ? primitive_->name() : std::string_view("simd:matmul");
}

int64_t Gemm::scratch_bytes() const {
  return primitive_ ? RoundUp(primitive_->scratch_bytes(), 64) : 0;
}

// oneDNN does not report it, so this is generous.
int64_t Gemm::code_bytes() const { return primitive_ ? 64 << 10 : 0; }

void Gemm::Run(const float* a, const float* b, float* c,
               std::byte* scratch) const {
  if (!primitive_) return Multiply(shape_, a, b, c);
  primitive_->Run(reinterpret_cast<const std::byte*>(a),
                  reinterpret_cast<std::byte*>(c), scratch, SerialPool(),
                  reinterpret_cast<const std::byte*>(b));
}

}  // namespace tensord::matmul
