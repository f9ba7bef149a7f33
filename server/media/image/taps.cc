#include "server/media/image/taps.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace tensord::media {
namespace {

double Sinc(double x) {
  x *= std::numbers::pi;
  return x == 0 ? 1 : std::sin(x) / x;
}

// How far from its centre a filter is not 0.
double Reach(Filter filter) {
  constexpr double kReaches[] = {0.5, 3, 1, 2, 0.5, 1};
  return kReaches[static_cast<int>(filter)];
}

double Response(Filter filter, double offset) {
  if (filter == Filter::kBox) return offset > -0.5 && offset <= 0.5;
  const double x = std::abs(offset);
  if (x >= Reach(filter)) return 0;
  switch (filter) {
    case Filter::kLanczos:
      return Sinc(x) * Sinc(x / 3);
    case Filter::kHamming:
      return Sinc(x) * (0.54f + 0.46f * std::cos(x * std::numbers::pi));
    case Filter::kBicubic:  // Keys's, with a = -1/2.
      return x < 1 ? (1.5 * x - 2.5) * x * x + 1
                   : (((x - 5) * x + 8) * x - 4) * -0.5;
    default:
      return 1 - x;
  }
}

// Positions are summed step by step, which decides those that fall on an edge.
Taps NearestTaps(const AxisResize& axis, double step) {
  Taps taps{.count = 1};
  double position = axis.origin + step / 2;
  for (int64_t i = 0; i < axis.wanted.end; ++i, position += step) {
    if (i < axis.wanted.begin) continue;
    taps.first.push_back(
        std::min(static_cast<int64_t>(position), axis.pixels - 1));
    taps.weights.push_back(1 << kWeightBits);
  }
  return taps;
}

}  // namespace

Taps Taps::For(const AxisResize& axis) {
  const double step = axis.extent / static_cast<double>(axis.resized);
  if (axis.filter == Filter::kNearest || step == 1)
    return NearestTaps(axis, step);

  const double stretch = std::max(step, 1.0),
               reach = Reach(axis.filter) * stretch;
  const auto centre = [&](int64_t i) {
    return axis.origin + (static_cast<double>(i) + 0.5) * step;
  };
  const auto nearest = [&](double position) {
    return std::clamp(static_cast<int64_t>(std::floor(position + 0.5)),
                      int64_t{0}, axis.pixels);
  };
  const auto covered = [&](int64_t i) {
    return Interval{nearest(centre(i) - reach), nearest(centre(i) + reach)};
  };

  Taps taps;
  for (int64_t i = axis.wanted.begin; i < axis.wanted.end; ++i) {
    taps.count = std::max(taps.count, covered(i).length());
  }
  std::vector<double> responses(taps.count);
  for (int64_t i = axis.wanted.begin; i < axis.wanted.end; ++i) {
    const auto [begin, end] = covered(i);
    const int64_t first =
        taps.first.emplace_back(std::min(begin, axis.pixels - taps.count));
    std::ranges::fill(responses, 0);
    for (int64_t x = begin; x < end; ++x) {
      responses[x - first] =
          Response(axis.filter,
                   (static_cast<double>(x) - centre(i) + 0.5) * (1 / stretch));
    }
    const double sum = std::accumulate(responses.begin(), responses.end(), 0.0);
    for (const double response : responses) {
      taps.weights.push_back(sum == 0
                                 ? 0
                                 : static_cast<int32_t>(std::lround(
                                       response / sum * (1 << kWeightBits))));
    }
  }
  return taps;
}

void Taps::Reverse(int64_t pixels) {
  std::ranges::reverse(first);
  std::ranges::reverse(weights);
  for (int64_t& position : first) position = pixels - count - position;
}

Interval Taps::Rebase() {
  const Interval read = {first.front(), first.back() + count};
  for (int64_t& position : first) position -= read.begin;
  return read;
}

}  // namespace tensord::media
