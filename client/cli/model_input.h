// A model's inputs, as a command line names them.

#ifndef TENSORD_CLIENT_CLI_MODEL_INPUT_H_
#define TENSORD_CLIENT_CLI_MODEL_INPUT_H_

#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/cli/command.h"
#include "client/cpp/client.h"
#include "client/cpp/models.h"

namespace tensord::client {

inline constexpr char kModelInputHelp[] =
    R"(For a model, it may also be an image file, or a list of texts: '["a","b"]'.
)";

// Splits NAME or NAME:VERSION into a request that has no inputs yet.
InferRequest RequestFor(std::string_view model);

// Each argument is NAME=INPUT, or an INPUT for the model's input at that
// position. Further files or texts for one input are added to it.
absl::Status AddInputs(const ModelMetadata& metadata, Arguments arguments,
                       InferRequest& request);

// Both, with the names and types from the server.
absl::StatusOr<InferRequest> ReadInferRequest(const Client& client,
                                              std::string_view model,
                                              Arguments arguments);

}  // namespace tensord::client

#endif  // TENSORD_CLIENT_CLI_MODEL_INPUT_H_
