// The command line and the TENSORD_* variables.

#ifndef TENSORD_SERVER_APP_FLAGS_H_
#define TENSORD_SERVER_APP_FLAGS_H_

#include <variant>

#include "server/app/options.h"

namespace tensord {

// The options, with defaults sized for this machine. Or, having printed help or
// an error, the status to exit with.
std::variant<ServerOptions, int> ParseFlags(int argc, const char* const* argv);

}  // namespace tensord

#endif  // TENSORD_SERVER_APP_FLAGS_H_
