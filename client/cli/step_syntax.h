// Steps as people type them. The options are the fields of tensord.proto.

#ifndef TENSORD_CLIENT_CLI_STEP_SYNTAX_H_
#define TENSORD_CLIENT_CLI_STEP_SYNTAX_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/cli/command.h"
#include "tensord/v1/tensord.pb.h"

namespace tensord::client {

inline constexpr char kStepHelp[] =
    R"(A STEP is pad, reduce, transpose or pool, followed by that command's options as
NAME=VALUE; or the API's JSON for one step or a list of them, inline or in a
.json file.
)";

absl::StatusOr<std::vector<v1::Step>> ParseSteps(Arguments arguments);

// A step called `name` with no options set.
absl::StatusOr<v1::Step> NewStep(std::string_view name);

// Names and enum values may be in either case, with hyphens or underscores.
absl::Status SetOption(v1::Step& step, std::string_view name,
                       std::string_view value);

// What the help calls an option's value: "LIST", "max|min", or "" for a switch.
// REQUIRES: the step has this option.
std::string ValueName(v1::Step step, std::string_view option);

// Reads Protobuf's JSON, refusing fields that the message lacks.
absl::Status ParseMessage(std::string_view json,
                          google::protobuf::Message& message);

}  // namespace tensord::client

#endif  // TENSORD_CLIENT_CLI_STEP_SYNTAX_H_
