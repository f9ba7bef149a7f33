// All of tensord's C++ client. Installed as "tensord/client.h".

#ifndef TENSORD_CLIENT_CPP_PACKAGE_CLIENT_H_
#define TENSORD_CLIENT_CPP_PACKAGE_CLIENT_H_

#include "client/cpp/client.h"  // IWYU pragma: export
#include "client/cpp/npy.h"     // IWYU pragma: export
#include "client/cpp/steps.h"   // IWYU pragma: export

#endif  // TENSORD_CLIENT_CPP_PACKAGE_CLIENT_H_
