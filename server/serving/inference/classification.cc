#include "server/serving/inference/classification.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "kernels/core/scalar.h"
#include "server/runtime/strings.h"

namespace tensord {
namespace {

struct Ranked {
  Scalar score;
  int64_t index;
};

// NaN is last, and ties go to the lower index.
bool RanksHigher(const Ranked& a, const Ranked& b) {
  const bool a_is_number = !std::isnan(ToDouble(a.score));
  const bool b_is_number = !std::isnan(ToDouble(b.score));
  if (a_is_number != b_is_number) return a_is_number;
  return a_is_number && a.score != b.score ? a.score > b.score
                                           : a.index < b.index;
}

// Keeps a heap with the worst on top, so that a row needs no copy.
void AppendTop(DType dtype, const std::byte* row, int64_t length, int64_t count,
               std::vector<Ranked>& top) {
  std::vector<Ranked> heap;
  for (int64_t index = 0; index < length; ++index) {
    const Ranked next = {LoadScalar(dtype, row + index * Width(dtype)), index};
    if (index >= count) {
      if (!RanksHigher(next, heap.front())) continue;
      std::ranges::pop_heap(heap, RanksHigher);
      heap.pop_back();
    }
    heap.push_back(next);
    std::ranges::push_heap(heap, RanksHigher);
  }
  std::ranges::sort_heap(heap, RanksHigher);
  top.insert(top.end(), heap.begin(), heap.end());
}

std::string Describe(const Ranked& entry, const Port& port) {
  std::string text = std::holds_alternative<double>(entry.score)
                         ? absl::StrFormat("%f", ToDouble(entry.score))
                         : ToString(entry.score);
  absl::StrAppend(&text, ":", entry.index);
  if (port.labels && entry.index < std::ssize(*port.labels) &&
      !(*port.labels)[entry.index].empty()) {
    absl::StrAppend(&text, ":", (*port.labels)[entry.index]);
  }
  return text;
}

}  // namespace

absl::StatusOr<InferResponse::Output> Classify(const Tensor& scores,
                                               int64_t classes,
                                               const ServedPort& port,
                                               int max_batch_size,
                                               Executor& executor) {
  const TensorType& type = scores.type();
  const bool is_open = port.shape && port.shape->size() > 1 &&
                       port.shape->front() == Port::kAnyLength;
  const bool batched = type.rank() > 0 && (max_batch_size > 0 || is_open);
  const int64_t rows = batched ? type.shape[0] : 1;
  const int64_t length = Product(DimsView(type.shape).subspan(batched));
  const int64_t count = std::min(classes, length);
  ABSL_RETURN_IF_ERROR(
      CheckLimit("classification: entries", rows * count, kMaxClassifications));

  std::vector<Ranked> top;
  for (int64_t row = 0; row < rows && count > 0; ++row) {
    AppendTop(type.dtype, scores.data() + row * length * Width(type.dtype),
              length, count, top);
  }
  int64_t bytes = 0;
  for (const Ranked& entry : top)
    bytes += kLengthBytes + std::ssize(Describe(entry, port));
  ABSL_RETURN_IF_ERROR(CheckLimit("classification: bytes", bytes,
                                  executor.limits().max_tensor_bytes));
  ABSL_ASSIGN_OR_RETURN(HeldBuffer elements, executor.Allocate(bytes));
  std::byte* out = elements.data.get();
  for (const Ranked& entry : top) out = WriteString(Describe(entry, port), out);
  return InferResponse::Output{
      .type = {DType::kUint8, batched ? Dims{rows, count} : Dims{count}},
      .elements = std::move(elements),
      .is_strings = true};
}

}  // namespace tensord
