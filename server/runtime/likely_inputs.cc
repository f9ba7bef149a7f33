#include "server/runtime/likely_inputs.h"

#include <algorithm>
#include <cstdint>
#include <utility>

namespace tensord {
namespace {

struct ShapeGuess {
  int64_t batch;   // For a first length that is open.
  int64_t length;  // For the others.
  int rank;        // If that is open too.
};

// Text, a classifier's image, short text, a matrix, a detector's image, a
// second of sound with and without a batch, and the least of all.
constexpr ShapeGuess kShapeGuesses[] = {
    {1, 128, 2}, {1, 224, 4},    {1, 16, 3},       {128, 128, 2},
    {1, 640, 4}, {1, 16'000, 2}, {16'000, 128, 1}, {1, 1, 1}};

TensorType GuessType(const Port& port, const ShapeGuess& guess) {
  Dims shape = port.shape.value_or(Dims(guess.rank, Port::kAnyLength));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != Port::kAnyLength) continue;
    shape[axis] = axis == 0 ? guess.batch : guess.length;
  }
  return {port.dtype, std::move(shape), port.quantization};
}

}  // namespace

std::vector<std::vector<StepTask::Input>> LikelyInputs(
    const Signature& signature) {
  std::vector<std::vector<StepTask::Input>> all;
  for (const ShapeGuess& guess : kShapeGuesses) {
    std::vector<StepTask::Input> inputs;
    for (int i = 0; i < std::ssize(signature.inputs); ++i) {
      const Port& port = signature.inputs[i];
      if (!port.optional) inputs.push_back({i, GuessType(port, guess)});
    }
    const auto is_valid = [](const StepTask::Input& input) {
      return Validate(input.type).ok();
    };
    const auto is_repeat = [&](const std::vector<StepTask::Input>& earlier) {
      return std::ranges::equal(earlier, inputs, {}, &StepTask::Input::type,
                                &StepTask::Input::type);
    };
    if (std::ranges::all_of(inputs, is_valid) &&
        std::ranges::none_of(all, is_repeat)) {
      all.push_back(std::move(inputs));
    }
  }
  return all;
}

}  // namespace tensord
