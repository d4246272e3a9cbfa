#ifndef PUBHUB_SERVER_HUB_ROUTING_CHANNEL_TABLE_H_
#define PUBHUB_SERVER_HUB_ROUTING_CHANNEL_TABLE_H_

#include <memory>

#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "server/hub/routing/topic.h"

namespace pubhub::hub {

// The channels of one shard, by name and in order. The caller locks.
class ChannelTable {
 public:
  const Topic* Find(const HashedName& name) const {
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? nullptr : found->get();
  }

  // Starts loading what Find will need.
  void Prefetch(const HashedName& name) const {
    static_cast<void>(by_name_.contains(Glance{name.hash}));
  }

  // Calls `edit` on the channel, which is kept only if it has subscriptions.
  void Update(const HashedName& name, absl::FunctionRef<void(Topic&)> edit);

  // Visits names in order, from `first` on, while `visit` returns true.
  void Scan(absl::string_view first,
            absl::FunctionRef<bool(absl::string_view)> visit) const;

 private:
  absl::flat_hash_set<std::unique_ptr<Topic>, ByName::Hash, ByName::Equal>
      by_name_;
  absl::btree_set<const Topic*, ByName::Less> in_order_;
};

}  // namespace pubhub::hub

#endif  // PUBHUB_SERVER_HUB_ROUTING_CHANNEL_TABLE_H_
