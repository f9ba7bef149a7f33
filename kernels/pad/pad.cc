#include "kernels/pad/pad.h"

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "kernels/copy/reorder.h"
#include "kernels/copy/table_limit.h"
#include "kernels/pad/geometry.h"
#include "kernels/pad/problem.h"
#include "kernels/pad/reference.h"
#include "kernels/pad/writer.h"

namespace tensord {
namespace pad {
namespace {

class SimdPad final : public Kernel {
 public:
  explicit SimdPad(Writer writer)
      : Kernel(writer.shuffles() ? "simd:pad:shuffle" : "simd:pad:rows"),
        writer_(std::move(writer)) {}

  int64_t table_bytes() const override { return writer_.table_bytes(); }

  void Run(const KernelArgs& args) const override {
    writer_.Run(args.input(), args.output(), args.pool);
  }

 private:
  Writer writer_;
};

// The part of the output that is in the body on every axis.
struct Body {
  std::vector<copy::StridedAxis> axes;
  int64_t src_offset;
  int64_t dst_offset = 0;
};

std::optional<Body> BodyOf(const Geometry& geometry) {
  Body body{.src_offset = geometry.src_offset};
  for (const PaddedAxis& axis : geometry.axes) {
    if (axis.body() == 0) return std::nullopt;
    body.axes.push_back({axis.body(), axis.src_stride, axis.dst_stride});
    body.src_offset += (axis.body_begin() - axis.begin) * axis.src_stride;
    body.dst_offset += axis.body_begin() * axis.dst_stride;
  }
  return body;
}

// oneDNN has no pad. It copies the body into a view of the output, and the
// borders follow.
class OnednnPad final : public Kernel {
 public:
  OnednnPad(copy::Reorder reorder, const Body& body, Geometry geometry)
      : Kernel(reorder.name()),
        reorder_(std::move(reorder)),
        src_offset_(body.src_offset),
        dst_offset_(body.dst_offset),
        borders_(std::move(geometry), Writer::Part::kBorders) {}

  int64_t scratch_bytes() const override { return reorder_.scratch_bytes(); }
  int64_t table_bytes() const override { return borders_.table_bytes(); }

  void Run(const KernelArgs& args) const override {
    reorder_.Run(args.input() + src_offset_, args.output() + dst_offset_,
                 args.scratch, args.pool);
    borders_.Run(args.input(), args.output(), args.pool);
  }

 private:
  copy::Reorder reorder_;
  int64_t src_offset_;
  int64_t dst_offset_;
  Writer borders_;
};

KernelPtr MakeOnednn(const Geometry& geometry, int threads) {
  const std::optional<Body> body = BodyOf(geometry);
  if (!body) return nullptr;
  std::optional<copy::Reorder> reorder =
      copy::Reorder::Plan(body->axes, geometry.cell(), geometry.width, threads);
  if (!reorder) return nullptr;
  return std::make_unique<OnednnPad>(*std::move(reorder), *body, geometry);
}

}  // namespace
}  // namespace pad

absl::StatusOr<InferredTypes> InferTypes(const PadSpec& spec,
                                         TensorTypes inputs) {
  const TensorType& input = inputs[0];
  ABSL_ASSIGN_OR_RETURN(const pad::Problem problem, pad::Resolve(spec, input));
  const TensorType output = {input.dtype, problem.output, input.quantization};
  return InferredTypes{.outputs = {output},
                       .table_bytes = copy::MaxTableBytes(output.bytes())};
}

KernelPtr MakeKernel(const PadSpec& spec, TensorTypes inputs,
                     const KernelOptions& options) {
  pad::Problem problem = *pad::Resolve(spec, inputs[0]);
  if (options.backend == Backend::kReference) {
    return pad::MakeReference(std::move(problem));
  }
  pad::Geometry geometry = pad::Simplify(problem);
  if (options.backend == Backend::kOnednn) {
    if (KernelPtr kernel = pad::MakeOnednn(geometry, options.threads)) {
      return kernel;
    }
  }
  return std::make_unique<pad::SimdPad>(
      pad::Writer(std::move(geometry), pad::Writer::Part::kAll));
}

}  // namespace tensord
