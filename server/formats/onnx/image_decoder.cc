#include "server/formats/onnx/image_decoder.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "base/quote.h"
#include "base/status.h"
#include "server/formats/onnx/support.h"

namespace tensord::formats::onnx_format {
namespace {

void CountReaders(const onnx::GraphProto& graph,
                  std::map<std::string, int>& readers) {
  for (const onnx::ValueInfoProto& output : graph.output())
    ++readers[output.name()];
  for (const onnx::TensorProto& initializer : graph.initializer())
    ++readers[initializer.name()];
  for (const onnx::NodeProto& node : graph.node()) {
    for (const std::string& input : node.input()) ++readers[input];
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) CountReaders(attribute.g(), readers);
    }
  }
}

absl::StatusOr<media::PixelFormat> PixelFormatOf(const onnx::NodeProto& node) {
  const auto format = std::ranges::find(node.attribute(), "pixel_format",
                                        &onnx::AttributeProto::name);
  if (format == node.attribute().end() || format->s() == "RGB")
    return media::PixelFormat::kRgb;
  if (format->s() == "BGR") return media::PixelFormat::kBgr;
  if (format->s() == "Grayscale") return media::PixelFormat::kGrey;
  return Invalid("ImageDecoder: pixel_format is ", Quote(format->s()),
                 ", not RGB, BGR or Grayscale");
}

void DeclarePixels(media::PixelFormat format, onnx::ValueInfoProto& input) {
  onnx::TypeProto::Tensor& type = *input.mutable_type()->mutable_tensor_type();
  type.Clear();
  type.set_elem_type(onnx::TensorProto::UINT8);
  onnx::TensorShapeProto& shape = *type.mutable_shape();
  shape.add_dim();
  shape.add_dim();
  shape.add_dim()->set_dim_value(
      format == media::PixelFormat::kGrey ? 1 : media::kChannels);
}

}  // namespace

absl::StatusOr<std::map<std::string, media::PixelFormat>> HoistImageDecoders(
    onnx::GraphProto& graph) {
  std::map<std::string, media::PixelFormat> formats;
  std::map<std::string, int> readers;
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    if (node.op_type() != "ImageDecoder" ||
        OperatorName(node) != node.op_type())
      continue;
    if (readers.empty()) CountReaders(graph, readers);
    const std::string name = node.input_size() == 1 ? node.input(0) : "";
    const auto input = std::ranges::find(*graph.mutable_input(), name,
                                         &onnx::ValueInfoProto::name);
    if (input == graph.mutable_input()->end() || readers[name] != 1) {
      return absl::UnimplementedError(
          "ImageDecoder of " + Quote(name) +
          " is not supported: it must read an input of the model that nothing "
          "else reads");
    }
    ABSL_ASSIGN_OR_RETURN(formats[name], PixelFormatOf(node));
    DeclarePixels(formats[name], *input);
    node.set_op_type("Identity");
    node.clear_attribute();
  }
  return formats;
}

}  // namespace tensord::formats::onnx_format
