#include "server/hub/delivery/station.h"

#include <utility>
#include <vector>

#include "common/status_macros.h"
#include "server/hub/delivery/fanout.h"
#include "server/hub/delivery/subscriber.h"

namespace pubhub::hub {
namespace {

std::vector<Interest> InterestsIn(std::span<Audience* const> audiences) {
  std::vector<Interest> interests;
  interests.reserve(audiences.size());
  for (Audience* audience : audiences) {
    interests.push_back({audience->kind, audience->name, audience});
  }
  return interests;
}

std::vector<uint32_t> RunsThatReach(const Subscriber* subscriber,
                                    std::span<const Route> routes) {
  std::vector<uint32_t> runs;
  if (subscriber == nullptr) return runs;
  for (const Route& route : routes) {
    if (subscriber->IsIn(route.audience)) runs.push_back(route.run);
  }
  return runs;
}

}  // namespace

Subscriber* Station::FindSubscriber(absl::string_view id) const {
  if (id.empty()) return nullptr;
  const auto found = subscribers_.find(id);
  return found == subscribers_.end() ? nullptr : found->second;
}

Audience* Station::FindAudience(Kind kind, absl::string_view name) {
  return audiences_[kind].Find(HashedName(name));
}

Audience& Station::FindOrAddAudience(Kind kind, absl::string_view name) {
  const HashedName key(name);
  if (Audience* known = audiences_[kind].Find(key)) return *known;
  Audience& audience = audiences_[kind].Add(key);
  audience.kind = kind;
  return audience;
}

void Station::RemoveEmpty(std::span<Audience* const> audiences) {
  for (const Audience* audience : audiences) {
    audiences_[audience->kind].Prefetch(HashedName(audience->name));
  }
  for (const Audience* audience : audiences) {
    if (audience->members.empty()) {
      audiences_[audience->kind].Erase(HashedName(audience->name));
    }
  }
}

absl::Status Station::Join(std::span<Audience* const> audiences) {
  std::vector<Parcel> earlier;
  const std::vector<Interest> interests = InterestsIn(audiences);
  RETURN_IF_ERROR(router_.Join(executor_.index(), interests,
                               [&] { earlier = mailbox_.TakeAll(); }));
  if (upstream_ != nullptr) upstream_->OnChange(interests, +1);
  Deliver(std::move(earlier));
  return absl::OkStatus();
}

void Station::Leave(std::span<Audience* const> audiences) {
  std::vector<Parcel> earlier;
  const std::vector<Interest> interests = InterestsIn(audiences);
  router_.Leave(executor_.index(), interests,
                [&] { earlier = mailbox_.TakeAll(); });
  if (upstream_ != nullptr) upstream_->OnChange(interests, -1);
  Deliver(std::move(earlier));
}

void Station::Settle(Task then) {
  upstream_ != nullptr ? upstream_->Settle(executor_, std::move(then)) : then();
}

std::vector<uint32_t> Station::CountCopies(
    absl::string_view id, std::span<const std::string> channels) {
  std::vector<Run> runs;
  runs.reserve(channels.size());
  for (const std::string& channel : channels) runs.push_back({channel, "", 1});
  std::vector<uint32_t> copies(runs.size());
  std::vector<uint32_t> all_receivers(runs.size());
  const Subscriber* subscriber = FindSubscriber(id);
  for (size_t next = 0; next < runs.size();) {
    next = router_.RouteSome(
        runs, next, all_receivers,
        [&](int /*worker*/, const std::vector<Route>& routes) {
          for (const uint32_t run : RunsThatReach(subscriber, routes)) {
            ++copies[run];
          }
        });
  }
  return copies;
}

void Station::TellAll(const v1::Event& notice) {
  DeliverMail();
  for (const auto& [id, subscriber] : subscribers_) {
    if (subscriber->greeted()) subscriber->outbox().PushNotice(notice);
  }
}

void Station::Deliver(std::vector<Parcel> parcels) {
  for (Parcel& parcel : parcels) {
    const Subscriber* excluded =
        FindSubscriber(parcel.batch->excluded_subscriber());
    Fanout(*parcel.batch, excluded, budget_).Deliver(parcel.routes);
    if (parcel.on_delivered) {
      parcel.on_delivered(RunsThatReach(excluded, parcel.routes));
    }
    parcel = {};
  }
}

}  // namespace pubhub::hub
