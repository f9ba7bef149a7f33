// The rules for loading and unloading models by a call.

#ifndef TENSORD_SERVER_FRONTENDS_PROTOCOL_CONTROL_H_
#define TENSORD_SERVER_FRONTENDS_PROTOCOL_CONTROL_H_

#include <string_view>

#include "absl/status/status.h"

namespace tensord::protocol {

// Unless `allowed`, says how to allow it.
absl::Status CheckControl(bool allowed);

// Refuses a parameter that would bring a model with it.
absl::Status CheckControlParameter(std::string_view key);

}  // namespace tensord::protocol

#endif  // TENSORD_SERVER_FRONTENDS_PROTOCOL_CONTROL_H_
