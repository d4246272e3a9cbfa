#ifndef PUBHUB_SERVER_HUB_UPSTREAM_H_
#define PUBHUB_SERVER_HUB_UPSTREAM_H_

#include <span>

#include "server/base/executor.h"
#include "server/hub/routing/router.h"

namespace pubhub::hub {

// Where a hub's messages come from, if it is one of several: it has to learn
// what the hub wants. Workers call these.
class Upstream {
 public:
  // Each of `interests` has one subscription more (+1) or less (-1).
  virtual void OnChange(std::span<const Interest> interests, int delta) = 0;

  // Runs `then` on `caller` once all its changes so far hold everywhere.
  virtual void Settle(Executor& caller, Task then) = 0;

 protected:
  ~Upstream() = default;
};

}  // namespace pubhub::hub

#endif  // PUBHUB_SERVER_HUB_UPSTREAM_H_
