// Tensors that a command line names.

#ifndef TENSORD_CLIENT_CLI_INPUT_H_
#define TENSORD_CLIENT_CLI_INPUT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/command.h"
#include "client/cpp/client.h"

namespace tensord::client {

inline constexpr char kInputHelp[] =
    R"(An INPUT is a .npy or JSON file, - for standard input, a nested list such as
'[[1,2],[3,4]]', or a type such as 'uint8[1,480,640,3]' for random elements.
)";

// Reads "1,2,3", with or without brackets around it.
absl::StatusOr<std::vector<int64_t>> ParseIntegers(std::string_view text);

// Reads "SCALE,ZERO_POINT".
absl::StatusOr<Quantization> ParseQuantization(std::string_view text);

// Reads an INPUT. JSON is given `dtype`; an array has a type of its own.
absl::StatusOr<Tensor> ReadInput(const std::string& argument,
                                 std::optional<DType> dtype);

// The flags that say more about the input of a chain of steps.
class InputFlags {
 public:
  void AddTo(std::vector<Flag>& flags);

  bool any_given() const { return !(dtype_ + shape_ + quantization_).empty(); }

  absl::StatusOr<Tensor> Read(const std::string& argument) const;

  // The same without the elements, which are then not made up.
  absl::StatusOr<TensorType> ReadType(const std::string& argument) const;

 private:
  absl::StatusOr<std::optional<DType>> dtype() const;
  absl::StatusOr<TensorType> Adjust(TensorType type) const;

  std::string dtype_, shape_, quantization_;
};

}  // namespace tensord::client

#endif  // TENSORD_CLIENT_CLI_INPUT_H_
