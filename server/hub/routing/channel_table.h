#ifndef PUBHUB_SERVER_HUB_ROUTING_CHANNEL_TABLE_H_
#define PUBHUB_SERVER_HUB_ROUTING_CHANNEL_TABLE_H_

#include "absl/container/btree_set.h"
#include "absl/functional/function_ref.h"
#include "server/hub/routing/name_table.h"
#include "server/hub/routing/topic.h"

namespace pubhub::hub {

// The channels of one shard, by name and in order. The caller locks.
class ChannelTable {
 public:
  const Topic* Find(const HashedName& name) const {
    return by_name_.Find(name);
  }

  void Prefetch(const HashedName& name) const { by_name_.Prefetch(name); }

  // Calls `edit` on the channel, which is kept only if it has subscriptions.
  void Update(const HashedName& name, absl::FunctionRef<void(Topic&)> edit);

  // Visits names in order, from `first` on, while `visit` returns true.
  void Scan(absl::string_view first,
            absl::FunctionRef<bool(absl::string_view)> visit) const;

 private:
  NameTable<Topic, 16> by_name_;
  absl::btree_set<const Topic*, ByName> in_order_;
};

}  // namespace pubhub::hub

#endif  // PUBHUB_SERVER_HUB_ROUTING_CHANNEL_TABLE_H_
