// Reads a TFLite file's tensors: their types and any elements.

#ifndef TENSORD_SERVER_FORMATS_TFLITE_TENSORS_H_
#define TENSORD_SERVER_FORMATS_TFLITE_TENSORS_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "server/formats/common/errors.h"
#include "server/formats/tflite/buffers.h"
#include "server/formats/tflite/subgraph.h"

namespace tensord::formats::tflite_format {

// Notes what tensord lacks to hold `tensor`.
void NoteUnsupported(const file::Tensor& tensor, Unsupported& unsupported);

// The quantization of an integer tensor of over 16 bits, or of UINT16. Only
// QUANTIZE and DEQUANTIZE heed it: to the other operators, as in LiteRT, such a
// tensor holds plain integers.
absl::StatusOr<std::optional<Quantization>> WideQuantization(
    const SubgraphTensor& tensor);

// With Port::kAnyLength for what may vary. Nothing if the rank is unknown.
absl::StatusOr<std::optional<Dims>> DeclaredShape(const file::Tensor& tensor);

class TensorReader {
 public:
  // `model` has been verified, and `bytes` is its whole file, but for `moved`.
  TensorReader(const file::Model& model, const FileBytes& bytes,
               BufferConstants moved)
      : model_(model),
        file_(bytes),
        bytes_(*bytes),
        constants_(std::move(moved)) {}

  // `tensor` has passed NoteUnsupported().
  absl::StatusOr<SubgraphTensor> Read(const file::Tensor& tensor);

 private:
  absl::StatusOr<std::string_view> Buffer(uint32_t index) const;
  absl::StatusOr<Constant> Share(TensorType type, std::string_view data);

  const file::Model& model_;
  FileBytes file_;
  std::string_view bytes_;
  BufferConstants constants_;
  size_t used_ = 0;
  size_t scales_ = 0;
};

}  // namespace tensord::formats::tflite_format

#endif  // TENSORD_SERVER_FORMATS_TFLITE_TENSORS_H_
