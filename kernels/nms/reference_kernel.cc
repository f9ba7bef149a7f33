// Takes the best box that is left, strikes out those it overlaps, and repeats.

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>

#include "kernels/core/stop_check.h"
#include "kernels/nms/problem.h"

namespace tensord::nms {
namespace {

class ReferenceKernel final : public Kernel {
 public:
  explicit ReferenceKernel(const Problem& problem)
      : Kernel("reference:non_max_suppression"), problem_(problem) {}

  int64_t scratch_bytes() const override {
    return problem_.rows() > 0 ? problem_.boxes : 0;
  }

  absl::Status Check(const KernelArgs& args) const override {
    return CheckSettings(args);
  }

  void Run(const KernelArgs& args) const override {
    *args.output<int64_t>() = 0;
    if (problem_.rows() == 0) return;
    std::fill_n(args.output<int64_t>(1), 3 * problem_.rows(), 0);
    const Settings settings(problem_, args);
    StopCheck stop(args.pool);
    for (int64_t image = 0; image < problem_.images; ++image) {
      for (int64_t label = 0; label < problem_.classes; ++label) {
        if (stop.After(problem_.boxes)) return;
        Select(args, settings, image, label, stop);
      }
    }
  }

 private:
  void Select(const KernelArgs& args, const Settings& settings, int64_t image,
              int64_t label, StopCheck& stop) const {
    const int64_t n = problem_.boxes;
    const float* scores =
        args.input<float>(kScores) + (image * problem_.classes + label) * n;
    const auto box = [&](int64_t i) {
      return Rectangle::Of(args.input<float>(kBoxes) + (image * n + i) * 4,
                           problem_.centered);
    };
    auto* left = reinterpret_cast<uint8_t*>(args.scratch);
    for (int64_t i = 0; i < n; ++i) left[i] = settings.Admits(scores[i]);

    for (int64_t kept = 0; kept < settings.limit; ++kept) {
      int64_t best = -1;
      for (int64_t i = 0; i < n && !stop.After(1); ++i) {
        if (left[i] && (best < 0 || scores[i] > scores[best])) best = i;
      }
      if (best < 0) return;
      int64_t* row = args.output<int64_t>(1) + 3 * (*args.output<int64_t>())++;
      std::ranges::copy(std::array{image, label, best}, row);
      left[best] = false;
      for (int64_t i = 0; i < n && !stop.After(1); ++i) {
        if (Overlap(box(best), box(i), settings.iou_threshold)) left[i] = false;
      }
    }
  }

  const Problem problem_;
};

}  // namespace

KernelPtr MakeReferenceKernel(const Problem& problem) {
  return std::make_unique<ReferenceKernel>(problem);
}

}  // namespace tensord::nms
