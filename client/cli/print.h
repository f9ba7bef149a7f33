// Tensors and tables as text.

#ifndef TENSORD_CLIENT_CLI_PRINT_H_
#define TENSORD_CLIENT_CLI_PRINT_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cpp/tensor.h"

namespace tensord::client {

// Nested lists in aligned columns. Above 1,000 elements, only the ends of each
// axis are shown.
std::string FormatArray(const Tensor& tensor);

// Every element, on one line that ParseJsonTensor and Python read back.
absl::StatusOr<std::string> FormatJson(const Tensor& tensor);

// Rows of cells, in left-aligned columns.
using Table = std::vector<std::vector<std::string>>;
std::string FormatTable(const Table& table);

// Text from a server or file, with spaces for the characters that could steer a
// terminal.
std::string Printable(std::string_view text);

// Writes to standard output.
absl::Status Print(std::string_view text);

// Writes JSON if the path ends in ".json", and otherwise .npy.
absl::Status WriteOutput(const std::string& path, const Tensor& tensor);

}  // namespace tensord::client

#endif  // TENSORD_CLIENT_CLI_PRINT_H_
