// The functions of math-inl.h on one number, compiled for each target.

#ifndef TENSORD_TESTS_KERNELS_SIMD_VECTOR_MATH_H_
#define TENSORD_TESTS_KERNELS_SIMD_VECTOR_MATH_H_

namespace tensord::test {

struct MathResults {
  float exp;  // Of `a`.
  float max;
  float min;
};

MathResults VectorMath(float a, float b);

}  // namespace tensord::test

#endif  // TENSORD_TESTS_KERNELS_SIMD_VECTOR_MATH_H_
