#ifndef PUBHUB_SERVER_BASE_CLOCK_H_
#define PUBHUB_SERVER_BASE_CLOCK_H_

#include "absl/time/time.h"
#include "common/time.h"

namespace pubhub {

// Monotonic time: only differences mean anything. Tests substitute a clock that
// they move by hand. Any thread may call.
class Clock {
 public:
  virtual ~Clock() = default;

  virtual absl::Time Now() const { return SteadyNow(); }

  static const Clock& Real() {
    static const Clock clock;
    return clock;
  }
};

}  // namespace pubhub

#endif  // PUBHUB_SERVER_BASE_CLOCK_H_
