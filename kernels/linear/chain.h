// An elementwise program as code for a machine with one accumulator, which is a
// block of eight rows by one vector and stays in registers. So most steps touch
// no memory, and a tile goes straight to its place in a wider matrix.
//
//   max(sums + bias + residual, 0)
//
//   load residual; save 0; load sums; add bias; add slot 0; max scalar

#ifndef TENSORD_KERNELS_LINEAR_CHAIN_H_
#define TENSORD_KERNELS_LINEAR_CHAIN_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/elementwise/elementwise.h"
#include "kernels/elementwise/loops.h"

namespace tensord::linear {

// Values are FLOAT32 or INT32, and 8-bit ones are held as INT32.
enum class LinkOp : uint8_t {
  // These read the link's source, in place of the accumulator.
  kLoad,
  kLoadUint8,
  kLoadInt8,
  kLoadRows,  // One element for each row.
  kRestore,

  // These combine the accumulator with the source.
  kAdd,
  kSub,
  kMul,
  kDiv,
  kMin,
  kMax,
  kPRelu,
  kAddIntegers,
  kSubIntegers,
  kMulIntegers,

  kRound,
  kToFloat,
  kSaturateToUint8,  // From FLOAT32.
  kSaturateToInt8,
  kWrapToUint8,  // From INT32.
  kWrapToInt8,

  // Runs of the links above, whose two scalars are the source and `second`.
  kQuantizeToUint8,  // Divides, rounds, adds and saturates.
  kQuantizeToInt8,
  kDequantize,  // Converts, subtracts and multiplies.

  kSave,  // Into the source.
  kCall,  // Runs `loop` on the accumulator, by way of the source.
};

struct Link {
  // A slot holds one block. The others are the program's inputs.
  enum class Source : uint8_t { kSlot, kScalar, kColumns, kMatrix };

  LinkOp op;
  Source source = Source::kSlot;
  int index = 0;
  elementwise::Loop loop = nullptr;
  int second = 0;
};

struct Chain {
  static constexpr int kBlockRows = 8;
  static constexpr int64_t kSlotBytes = kBlockRows * 64;

  std::vector<Link> links;  // The accumulator ends as the result.
  int slots = 0;
};

// `program` must be valid for `inputs`, which are matrices that broadcast to
// the first. Gives nothing if it has a type or an operation that a chain lacks.
std::optional<Chain> MakeChain(const ElementwiseSpec& program,
                               TensorTypes inputs);

// One tile of each matrix. Strides are in bytes.
struct ChainArgs {
  struct Input {
    const std::byte* data;
    int64_t stride;
  };

  int64_t rows;
  int64_t columns;
  std::array<Input, ElementwiseSpec::kMaxInputs> inputs;  // Scalars: 4 bytes.
  std::byte* result;
  int64_t result_stride;
  int result_width;
  std::byte* slots;
};

// Gives the bits that the program's own kernel does.
void RunChain(const Chain& chain, const ChainArgs& args);

}  // namespace tensord::linear

#endif  // TENSORD_KERNELS_LINEAR_CHAIN_H_
