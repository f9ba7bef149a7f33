#include <string>

#include "absl/strings/str_cat.h"
#include "kernels/pool/pool.h"
#include "kernels/reduce/reduce.h"
#include "server/formats/common/products.h"
#include "server/formats/hub/architectures.h"

namespace tensord::formats::hub {
namespace {

class ResNet {
 public:
  ResNet(const Settings& config, bool head)
      : head_(head),
        bottleneck_(config["layer_type"].Text("bottleneck") == "bottleneck"),
        strides_first_stage_(config["downsample_in_first_stage"].Flag(false)),
        strides_in_bottleneck_(config["downsample_in_bottleneck"].Flag(false)),
        activation_(
            ReadNonlinearity(config["hidden_act"], Nonlinearity::kRelu)) {
    if (!bottleneck_ && config["layer_type"].Text() != "basic")
      config["layer_type"].Refuse();
    widths_ = {config["embedding_size"].Integer(1, kMaxWidth, 64)};
    for (const Settings& width : config["hidden_sizes"].Items())
      widths_.push_back(width.Integer(1, kMaxWidth));
    for (const Settings& depth : config["depths"].Items())
      depths_.push_back(depth.Integer(1, kMaxLayers));
    if (depths_.empty() || depths_.size() + 1 != widths_.size())
      config["depths"].Reject("as long as hidden_sizes");
  }

  int64_t width() const { return widths_.back(); }

  absl::StatusOr<Values> operator()(const Layers& nn,
                                    const Values& inputs) const {
    Expr x = nn.Activate(
        activation_,
        Convolve(nn, "embedder.embedder", ToChannelsLast(nn, inputs[0]), 7, 2));
    x = nn.Add(PoolSpec{.layout = PoolLayout::kChannelsLast,
                        .window = {3, 3},
                        .strides = {2, 2},
                        .pads_begin = {1, 1},
                        .pads_end = {1, 1}},
               {x});
    for (size_t stage = 0; stage < depths_.size(); ++stage) {
      for (int64_t i = 0; i < depths_[stage] && x.ok(); ++i) {
        const std::string at =
            absl::StrCat("encoder.stages.", stage, ".layers.", i, ".");
        const int stride =
            i == 0 && (stage > 0 || strides_first_stage_) ? 2 : 1;
        const bool projects =
            i == 0 && (stride > 1 || widths_[stage] != widths_[stage + 1]);
        const Expr shortcut =
            projects ? Convolve(nn, at + "shortcut", x, 1, stride) : x;
        x = nn.Activate(activation_,
                        nn.Sum(Branch(nn, at + "layer.", x, stride), shortcut));
      }
    }
    const Expr pooled = nn.Add(
        ReduceSpec{
            .kind = ReduceKind::kMean, .axes = {1, 2}, .keep_dims = !head_},
        {x});
    return head_
               ? Collect({nn.Linear("classifier.1", pooled)})
               : Collect({ToChannelsFirst(nn, x), ToChannelsFirst(nn, pooled)});
  }

 private:
  static Expr Convolve(const Layers& nn, const std::string& name, const Expr& x,
                       int side, int stride) {
    return nn.BatchNorm(name + ".normalization",
                        nn.Conv2d(name + ".convolution", x, stride, side / 2));
  }

  Expr Branch(const Layers& nn, const std::string& at, Expr x,
              int stride) const {
    if (!bottleneck_)
      return Convolve(
          nn, at + "1",
          nn.Activate(activation_, Convolve(nn, at + "0", x, 3, stride)), 3, 1);
    x = nn.Activate(activation_, Convolve(nn, at + "0", x, 1,
                                          strides_in_bottleneck_ ? stride : 1));
    x = nn.Activate(activation_, Convolve(nn, at + "1", x, 3,
                                          strides_in_bottleneck_ ? 1 : stride));
    return Convolve(nn, at + "2", x, 1, 1);
  }

  bool head_;
  bool bottleneck_;
  bool strides_first_stage_;
  bool strides_in_bottleneck_;
  Nonlinearity activation_;
  Dims widths_;  // Before the first stage, and after each.
  Dims depths_;
};

}  // namespace

Architecture DescribeResNet(const Settings& config, bool head) {
  constexpr int64_t kAny = Port::kAnyLength;
  const ResNet network(config, head);
  Architecture resnet = {.prefix = "resnet.",
                         .example = {{DType::kFloat32, {1, 3, 224, 224}}},
                         .build = network};
  resnet.signature.inputs = {BatchPort("pixel_values", {3, kAny, kAny})};
  if (head) {
    resnet.signature.outputs = {BatchPort("logits", {CountLabels(config)})};
  } else {
    resnet.signature.outputs = {
        BatchPort("last_hidden_state", {network.width(), kAny, kAny}),
        BatchPort("pooler_output", {network.width(), 1, 1})};
  }
  return resnet;
}

}  // namespace tensord::formats::hub
