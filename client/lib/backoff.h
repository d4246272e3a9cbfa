#ifndef PUBHUB_CLIENT_LIB_BACKOFF_H_
#define PUBHUB_CLIENT_LIB_BACKOFF_H_

#include <algorithm>

#include "absl/random/random.h"
#include "absl/time/time.h"
#include "client/lib/stop_signal.h"
#include "common/time.h"

namespace pubhub::internal {

// Pauses that double, with jitter so that clients do not retry in step. One
// thread at a time.
class Backoff {
 public:
  explicit Backoff(absl::Duration first = absl::Milliseconds(50),
                   absl::Duration longest = absl::Seconds(3))
      : next_(first), longest_(longest) {}

  absl::Duration NextPause() {
    thread_local absl::BitGen random;
    const absl::Duration pause = next_ * absl::Uniform(random, 0.5, 1.0);
    next_ = std::min(next_ * 2, longest_);
    return pause;
  }

  // Takes the next pause. False if `limit` has passed since the first attempt,
  // or `stop` is raised.
  bool PauseWithin(absl::Duration limit, StopSignal& stop) {
    return elapsed() < limit && stop.Pause(NextPause());
  }

  absl::Duration elapsed() const { return SteadyNow() - started_; }

 private:
  absl::Duration next_;
  absl::Duration longest_;
  absl::Time started_ = SteadyNow();
};

}  // namespace pubhub::internal

#endif  // PUBHUB_CLIENT_LIB_BACKOFF_H_
