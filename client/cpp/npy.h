// NumPy's .npy files.

#ifndef TENSORD_CLIENT_CPP_NPY_H_
#define TENSORD_CLIENT_CPP_NPY_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/cpp/tensor.h"

namespace tensord::client {

struct NpyOptions {
  // NumPy saves ml_dtypes' bfloat16 as "two opaque bytes", so only the caller
  // can know that this is what such a file holds.
  bool opaque_is_bfloat16 = false;
};

// Reads format versions 1 to 3, in either byte order, C or Fortran order, and
// any DType. A little-endian array in C order stays in the memory of `file`.
// Nothing larger than `file` is allocated, whatever its header claims.
absl::StatusOr<Tensor> ParseNpy(std::string file, NpyOptions options = {});

// Whether a file starts as np.save's or np.savez's do. ParseNpy says why it
// refuses the second kind.
bool IsNumpyFile(std::string_view file);

// What precedes the elements in a file. The format has no quantization.
std::string NpyHeader(const TensorType& type);

// The path "-" is standard input or output. Errors name the file.
absl::StatusOr<Tensor> ReadNpy(const std::string& path,
                               NpyOptions options = {});
absl::Status WriteNpy(const std::string& path, const Tensor& tensor);

}  // namespace tensord::client

#endif  // TENSORD_CLIENT_CPP_NPY_H_
