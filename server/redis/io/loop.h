#ifndef PUBHUB_SERVER_REDIS_IO_LOOP_H_
#define PUBHUB_SERVER_REDIS_IO_LOOP_H_

#include <functional>
#include <memory>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "server/base/executor.h"
#include "server/redis/io/socket.h"
#include "server/redis/settings.h"

namespace pubhub::redis {

// All waits on Redis are counted in ticks. A count, unlike a clock, does not
// run on while this process is stopped or starved, and blame Redis for that.
inline constexpr int kTicksPerSecond = 10;

// The one thread that talks to Redis. Everything under server/redis/ runs on
// it, unless its header says otherwise. It has no Timers, only the tick.
class Loop : public Executor {
 public:
  static absl::StatusOr<std::unique_ptr<Loop>> Create(const Settings& settings,
                                                      const Clock& clock,
                                                      int index);

  // Another thread calls these two.
  virtual void Start(std::function<void()> on_tick) = 0;
  virtual void Stop() = 0;

  virtual std::unique_ptr<Socket> NewSocket() = 0;

 protected:
  using Executor::Executor;
};

}  // namespace pubhub::redis

#endif  // PUBHUB_SERVER_REDIS_IO_LOOP_H_
