// The table of TFLite operators.

#ifndef TENSORD_SERVER_FORMATS_TFLITE_OPERATORS_H_
#define TENSORD_SERVER_FORMATS_TFLITE_OPERATORS_H_

#include <variant>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "schema_generated.h"
#include "server/formats/common/emitter.h"

namespace tensord::formats::tflite_format {

class OpContext;

// How many inputs an operator takes.
struct Arity {
  int least;
  int most = least;
};
inline constexpr Arity kOneOrMore = {1, kMaxListLength};

struct OpRegistration {
  file::Code code;
  Arity inputs;
  // A result in floats is quantized if the file declares that. One in stored
  // values takes on the declared quantization, as it does in TFLite.
  std::variant<Expr (*)(const OpContext&),
               absl::StatusOr<Values> (*)(const OpContext&)>
      lower;
  // The one input that may be quantized per channel, if any.
  int per_channel_input = -1;
};

// Binds a lowering's further arguments, for a row of the table.
template <auto kLower, auto... kArguments>
auto With(const OpContext& context) {
  return kLower(context, kArguments...);
}

// The table's parts, each in the file that lowers its operators.
absl::Span<const OpRegistration> FamilyOperators();
absl::Span<const OpRegistration> MovementOperators();
absl::Span<const OpRegistration> SliceOperators();
absl::Span<const OpRegistration> ArithmeticOperators();
absl::Span<const OpRegistration> ProductOperators();

// Null if there is no row.
inline const OpRegistration* FindOperator(file::Code code) {
  for (const auto part :
       {FamilyOperators(), MovementOperators(), ProductOperators(),
        SliceOperators(), ArithmeticOperators()}) {
    for (const OpRegistration& op : part) {
      if (op.code == code) return &op;
    }
  }
  return nullptr;
}

}  // namespace tensord::formats::tflite_format

#endif  // TENSORD_SERVER_FORMATS_TFLITE_OPERATORS_H_
