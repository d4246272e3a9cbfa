#include "server/hub/routing/topic.h"

#include <algorithm>

namespace pubhub::hub {

void Topic::Join(int worker, Audience* audience) {
  ++subscriptions;
  auto* stake = std::ranges::find(stakes, worker, &Stake::worker);
  if (stake == stakes.end()) {
    stakes.push_back({worker, 1, audience});
  } else {
    ++stake->subscriptions;
  }
}

void Topic::Leave(int worker) {
  --subscriptions;
  auto* stake = std::ranges::find(stakes, worker, &Stake::worker);
  if (--stake->subscriptions == 0) stakes.erase(stake);
}

}  // namespace pubhub::hub
