// A TFLite model as a trial sees it.

#ifndef TENSORD_SERVER_FORMATS_TFLITE_OUTLINE_H_
#define TENSORD_SERVER_FORMATS_TFLITE_OUTLINE_H_

#include "server/formats/common/outline.h"
#include "server/formats/tflite/subgraph.h"

namespace tensord::formats::tflite_format {

// `subgraph` must outlive the result.
Outline OutlineOf(const Subgraph& subgraph);

}  // namespace tensord::formats::tflite_format

#endif  // TENSORD_SERVER_FORMATS_TFLITE_OUTLINE_H_
