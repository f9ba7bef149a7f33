// Looks at the process's sockets, which gRPC keeps to itself.

#ifndef TENSORD_SERVER_APP_SOCKETS_H_
#define TENSORD_SERVER_APP_SOCKETS_H_

#include <cstdint>

namespace tensord {

// Of all sockets together: bytes written that their peers have not yet taken.
int64_t UndeliveredBytes();

}  // namespace tensord

#endif  // TENSORD_SERVER_APP_SOCKETS_H_
