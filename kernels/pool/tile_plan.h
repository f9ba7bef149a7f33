// Pools a part of a tensor that is small enough to stay in the cache.

#ifndef TENSORD_KERNELS_POOL_TILE_PLAN_H_
#define TENSORD_KERNELS_POOL_TILE_PLAN_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/pool/codec.h"
#include "kernels/pool/method.h"
#include "kernels/pool/microkernels.h"
#include "kernels/pool/problem.h"

namespace tensord::pool {

// The steps from the input to the output, through two scratch buffers.
class TilePlan {
 public:
  // Adjacent outputs with one divisor.
  struct Stretch {
    int64_t length;
    double divisor;
  };

  // `problem` is the tile's own, and its `outer` the most planes in one run.
  // Gives nothing, before it has spent much more, if table_bytes() would be
  // over
  // `max_table_bytes`.
  static std::optional<TilePlan> Create(const Problem& problem,
                                        const Codec& codec,
                                        int64_t max_table_bytes);

  // The most specialised of its loops, as a part of a kernel's name.
  const char* method() const { return method_; }

  int64_t scratch_bytes() const { return buffer_bytes_[0] + buffer_bytes_[1]; }
  int64_t table_bytes() const;

  // Works out `planes.pitch` and `planes.out_size` itself.
  void Run(Planes planes, std::byte* scratch) const;

 private:
  struct Step {
    Loop loop;
    PassTables tables;

    // How the step sees one of the tile's planes: as `planes` of its own.
    int64_t planes;
    int64_t pitch;
    int64_t outputs;
    int64_t work;
  };

  TilePlan(const Problem& problem, const Codec& codec);

  // These two return false if their tables would take over `max_bytes`.
  bool AddStep(const Pass& pass, const Problem& problem,
               const Encoding& encoding, int64_t max_bytes);
  bool PlanDivision(const Problem& problem, int64_t max_bytes);

  void Decode(const std::byte* totals, int64_t count, std::byte* out) const;

  Codec codec_;
  Conversion clamp_;
  Decoding decoding_;
  const char* method_ = nullptr;
  std::vector<Step> steps_;
  int64_t buffer_bytes_[2] = {};

  // If divisors differ, one of these has them: for a plane, or for all planes.
  std::vector<Stretch> stretches_;
  std::vector<float> divisors_;
};

}  // namespace tensord::pool

#endif  // TENSORD_KERNELS_POOL_TILE_PLAN_H_
