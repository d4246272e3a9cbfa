#include "server/hub/routing/channel_table.h"

#include <utility>

namespace pubhub::hub {

void ChannelTable::Update(const HashedName& name,
                          absl::FunctionRef<void(Topic&)> edit) {
  const auto entry = by_name_.lazy_emplace(name, [&](const auto& construct) {
    auto topic = std::make_unique<Topic>();
    topic->name = std::string(name.name);
    in_order_.insert(topic.get());
    construct(std::move(topic));
  });
  edit(**entry);
  if ((*entry)->subscriptions == 0) {
    in_order_.erase(entry->get());
    by_name_.erase(entry);
  }
}

void ChannelTable::Scan(
    absl::string_view first,
    absl::FunctionRef<bool(absl::string_view)> visit) const {
  auto topic = in_order_.lower_bound(first);
  while (topic != in_order_.end() && visit((*topic)->name)) ++topic;
}

}  // namespace pubhub::hub
