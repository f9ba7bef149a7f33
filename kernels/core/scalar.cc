#include "kernels/core/scalar.h"

#include <charconv>
#include <cmath>
#include <cstring>
#include <iterator>
#include <limits>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/element.h"

namespace tensord {
namespace {

template <std::integral T, std::integral From>
std::optional<T> Fit(From value) {
  if (!std::in_range<T>(value)) return std::nullopt;
  return static_cast<T>(value);
}

template <std::integral T>
std::optional<T> Fit(double value) {
  if (value != std::trunc(value)) return std::nullopt;
  if (value >= 0 && value < 0x1p64) return Fit<T>(static_cast<uint64_t>(value));
  if (value < 0 && value >= -0x1p63) return Fit<T>(static_cast<int64_t>(value));
  return std::nullopt;
}

template <AnyFloat T, typename From>
std::optional<T> Fit(From value) {
  const double real = static_cast<double>(value);
  T rounded;
  if constexpr (HalfFloat<T>) {
    rounded = RoundTo<T>(real);
  } else {
    rounded = static_cast<T>(value);
  }
  if (std::isinf(ToDouble(rounded)) && !std::isinf(real)) return std::nullopt;
  return rounded;
}

template <typename T>
std::string RangeOf(DType dtype) {
  if constexpr (AnyFloat<T>) {
    return absl::StrCat("magnitudes up to ", ToDouble(hwy::HighestValue<T>()));
  } else {
    if (dtype == DType::kBool) return "0 or 1";
    return absl::StrCat("whole numbers from ", +std::numeric_limits<T>::min(),
                        " to ", +std::numeric_limits<T>::max());
  }
}

}  // namespace

absl::Status StoreScalar(Scalar value, DType dtype, std::byte* out) {
  return VisitDType(dtype, [&]<typename T>() {
    const std::optional<T> element =
        std::visit([](auto number) { return Fit<T>(number); }, value);
    if (!element || (dtype == DType::kBool && ToDouble(*element) > 1)) {
      return absl::InvalidArgumentError(
          absl::StrCat(ToString(value), " does not fit ", dtype, " (",
                       RangeOf<T>(dtype), ")"));
    }
    std::memcpy(out, &*element, sizeof(T));
    return absl::OkStatus();
  });
}

Scalar LoadScalar(DType dtype, const std::byte* in) {
  if (dtype == DType::kBool) return int64_t{*in != std::byte{0}};
  return VisitDType(dtype, [&]<typename T>() -> Scalar {
    T element;
    hwy::CopyBytes<sizeof(T)>(in, &element);
    if constexpr (AnyFloat<T>) {
      return ToDouble(element);
    } else if constexpr (std::is_same_v<T, uint64_t>) {
      return element;
    } else {
      return int64_t{element};
    }
  });
}

double ToDouble(Scalar value) {
  return std::visit([](auto number) { return static_cast<double>(number); },
                    value);
}

std::string ToString(Scalar value) {
  return std::visit(
      [](auto number) {
        char text[32];
        return std::string(text,
                           std::to_chars(text, std::end(text), number).ptr);
      },
      value);
}

}  // namespace tensord
