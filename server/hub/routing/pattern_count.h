#ifndef PUBHUB_SERVER_HUB_ROUTING_PATTERN_COUNT_H_
#define PUBHUB_SERVER_HUB_ROUTING_PATTERN_COUNT_H_

#include <functional>

#include "server/base/executor.h"
#include "server/hub/routing/router.h"

namespace pubhub::hub {

// Counts the patterns that are `visible`. It works in short steps on `caller`,
// which must be the calling thread.
void CountPatterns(Executor& caller, Router& router,
                   std::function<bool(const Glob&)> visible,
                   Callback<Router::PatternCounts> done);

}  // namespace pubhub::hub

#endif  // PUBHUB_SERVER_HUB_ROUTING_PATTERN_COUNT_H_
