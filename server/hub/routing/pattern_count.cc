#include "server/hub/routing/pattern_count.h"

#include <optional>
#include <string>
#include <utility>

namespace pubhub::hub {
namespace {

constexpr size_t kPatternsPerStep = 256;

// A task that counts some patterns, and leaves the rest to its next turn.
struct Counting {
  void operator()() {
    size_t seen = 0;
    std::optional<std::string> paused_at;
    router.ScanPatterns(cursor, [&](const Topic& topic, const Glob& glob) {
      if (++seen > kPatternsPerStep) {
        paused_at = topic.name;
        return false;
      }
      if (visible(glob)) {
        ++total.patterns;
        total.subscriptions += topic.subscriptions;
      }
      return true;
    });
    if (!paused_at.has_value()) return done(total);
    cursor = *std::move(paused_at);
    caller.Yield(std::move(*this));
  }

  Executor& caller;
  Router& router;
  std::function<bool(const Glob&)> visible;
  Callback<Router::PatternCounts> done;
  std::string cursor = {};
  Router::PatternCounts total = {};
};

}  // namespace

void CountPatterns(Executor& caller, Router& router,
                   std::function<bool(const Glob&)> visible,
                   Callback<Router::PatternCounts> done) {
  Counting{caller, router, std::move(visible), std::move(done)}();
}

}  // namespace pubhub::hub
