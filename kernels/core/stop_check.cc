#include "kernels/core/stop_check.h"

#include "kernels/core/thread_pool.h"

namespace tensord {

bool StopCheck::Poll() {
  credit_ = pool_.stop_requested() ? 0 : kPeriod;
  return stopped();
}

}  // namespace tensord
