// Steps that put a decoder or a tokenizer before a network.

#ifndef TENSORD_SERVER_RUNTIME_PIPELINE_STEPS_H_
#define TENSORD_SERVER_RUNTIME_PIPELINE_STEPS_H_

#include <memory>

#include "server/formats/hub/hub_model.h"
#include "server/media/image/image_file.h"
#include "server/runtime/executor.h"
#include "server/runtime/step.h"

namespace tensord {

// In each, `executor` must outlive the result.

// Lets image files stand in for each input of uint8 [height, width, 3], or a
// batch of those, and decodes for the inputs that have a Port::decoder. Returns
// `network` if it has neither.
std::shared_ptr<const Step> WithImageDecoding(
    std::shared_ptr<const Step> network, const media::ImageOptions& options,
    Executor& executor);

// For the parts of a HubModel.
std::shared_ptr<const Step> MakeImageStep(Signature signature,
                                          const ImageFrontEnd& front,
                                          std::shared_ptr<const Step> network,
                                          const media::ImageOptions& options,
                                          Executor& executor);
std::shared_ptr<const Step> MakeTextStep(Signature signature,
                                         TextFrontEnd front,
                                         std::shared_ptr<const Step> network,
                                         Executor& executor);

}  // namespace tensord

#endif  // TENSORD_SERVER_RUNTIME_PIPELINE_STEPS_H_
