// tensorctl load.

#ifndef TENSORD_CLIENT_CLI_LOAD_COMMAND_H_
#define TENSORD_CLIENT_CLI_LOAD_COMMAND_H_

#include "client/cli/command.h"

namespace tensord::client {

void AddLoadCommand(Commands& commands);

}  // namespace tensord::client

#endif  // TENSORD_CLIENT_CLI_LOAD_COMMAND_H_
