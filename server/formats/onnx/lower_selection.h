// The operators that select elements, so many that only a run can tell.

#ifndef TENSORD_SERVER_FORMATS_ONNX_LOWER_SELECTION_H_
#define TENSORD_SERVER_FORMATS_ONNX_LOWER_SELECTION_H_

#include "server/formats/onnx/program.h"

namespace tensord::formats::onnx_format {

// Makes two nodes of each such operator, so that a cut can come between them.
// The first counts what is selected, and the second gives the result. No
// program can be lowered before this.
void SplitSelections(Program& program);

}  // namespace tensord::formats::onnx_format

#endif  // TENSORD_SERVER_FORMATS_ONNX_LOWER_SELECTION_H_
