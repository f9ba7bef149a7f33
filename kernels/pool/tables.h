// Lays out the tables that steer a loop.

#ifndef TENSORD_KERNELS_POOL_TABLES_H_
#define TENSORD_KERNELS_POOL_TABLES_H_

#include <cstdint>
#include <optional>

#include "kernels/pool/method.h"
#include "kernels/pool/microkernels.h"

namespace tensord::pool {

// Takes time in proportion to the windows that are cut short or adaptive, and
// for shuffles, to the length of a line. Gives up past `max_bytes`.
std::optional<PassTables> TablesOf(const Pass& pass,
                                   const Microkernels& microkernels,
                                   const Encoding& encoding, int64_t max_bytes);

int64_t TableBytes(const PassTables& tables);

}  // namespace tensord::pool

#endif  // TENSORD_KERNELS_POOL_TABLES_H_
