#include "server/hub/delivery/shedder.h"

#include <algorithm>
#include <span>

#include "server/hub/delivery/subscriber.h"

namespace pubhub::hub {

void Shedder::MakeRoom(Executor& caller, Task then) {
  const std::lock_guard lock(mutex_);
  waiting_.emplace_back(&caller, std::move(then));
  if (waiting_.size() == 1) Tour(0, &Shedder::Survey, &Shedder::Decide);
}

void Shedder::Tour(size_t station, Visit visit, Next next) {
  if (station == stations_.size()) return (this->*next)();
  stations_[station].executor().Post([this, station, visit, next] {
    (this->*visit)(stations_[station]);
    Tour(station + 1, visit, next);
  });
}

void Shedder::Survey(Station& station) {
  station.DeliverMail();
  for (const auto& [id, subscriber] : station.subscribers()) {
    const Outbox::Lag lag = subscriber->outbox().lag();
    if (lag.since != absl::InfiniteFuture()) lags_.push_back(lag);
  }
}

void Shedder::Decide() {
  std::ranges::sort(lags_, {}, &Outbox::Lag::since);
  const auto eighth = static_cast<int64_t>(budget_.limit() / 8);

  // Aim below the limit, so that rounds are rare.
  int64_t excess = static_cast<int64_t>(budget_.used()) - 7 * eighth;

  // Shedding frees what waits, but not a write that is stuck in gRPC. Such
  // streams may pin an eighth; past that, the oldest lose their final status.
  int64_t pinned = 0;
  for (const Outbox::Lag& lag : lags_) {
    if (lag.stalled) pinned += static_cast<int64_t>(lag.writing_bytes);
  }
  abort_up_to_ = absl::InfinitePast();
  for (const Outbox::Lag& lag : lags_) {
    if (pinned <= eighth || excess <= 0) break;
    if (!lag.stalled) continue;
    abort_up_to_ = lag.since;
    pinned -= static_cast<int64_t>(lag.writing_bytes);
    excess -= static_cast<int64_t>(lag.writing_bytes);
  }

  std::erase_if(lags_, [](const Outbox::Lag& lag) {
    return lag.stalled && lag.waiting_bytes == 0;
  });

  // What a stream frees can be more than it shows, so a round spares the newer
  // half.
  shed_up_to_ = absl::InfinitePast();
  for (const Outbox::Lag& lag :
       std::span(lags_).first((lags_.size() + 1) / 2)) {
    if (excess <= 0) break;
    shed_up_to_ = lag.since;
    excess -= static_cast<int64_t>(lag.waiting_bytes +
                                   (lag.stalled ? 0 : lag.writing_bytes));
  }
  lags_.clear();
  Tour(0, &Shedder::Shed, &Shedder::EndRound);
}

void Shedder::Shed(Station& station) {
  for (const auto& [id, subscriber] : station.subscribers()) {
    const Outbox::Lag lag = subscriber->outbox().lag();
    if (lag.stalled && lag.since <= abort_up_to_) subscriber->Abort();
    if (lag.since <= shed_up_to_) subscriber->outbox().Shed();
  }
}

void Shedder::EndRound() {
  const std::lock_guard lock(mutex_);
  for (auto& [executor, task] : waiting_) executor->Post(std::move(task));
  waiting_.clear();
}

}  // namespace pubhub::hub
