// The vector loops between attention's two products.

#ifndef TENSORD_KERNELS_ATTENTION_WEIGH_H_
#define TENSORD_KERNELS_ATTENTION_WEIGH_H_

#include <cstdint>

namespace tensord::attention {

int64_t VectorLanes();

// Puts e^(x - the largest x) in the place of each of `count` scores, where x is
// score * scale + bias, or the bias if that is under `low`, and returns their
// sum. `bias` may be null. There must be room for whole vectors of scores.
float Weigh(float* scores, int64_t count, float scale, const float* bias,
            float low);

void ScaleRow(float* row, int64_t count, float factor);

}  // namespace tensord::attention

#endif  // TENSORD_KERNELS_ATTENTION_WEIGH_H_
