// A network with further outputs, which are computed from its own.

#ifndef TENSORD_SERVER_FORMATS_HUB_EXTENDED_MODEL_H_
#define TENSORD_SERVER_FORMATS_HUB_EXTENDED_MODEL_H_

#include <functional>
#include <memory>
#include <vector>

#include "server/formats/common/emitter.h"
#include "server/formats/common/model.h"

namespace tensord::formats::hub {

struct ExtraOutput {
  Port port;
  int source;  // The network's output that it is made of.
  std::function<Expr(const Emitter&, Value)> make;
};

// The extra outputs come after the network's. So one set of weights serves both
// a hub folder and its bare network.
std::unique_ptr<const Model> Extend(std::unique_ptr<const Model> network,
                                    std::vector<ExtraOutput> extra,
                                    std::vector<TensorType> example);

}  // namespace tensord::formats::hub

#endif  // TENSORD_SERVER_FORMATS_HUB_EXTENDED_MODEL_H_
