#ifndef PUBHUB_SERVER_HUB_ROUTING_CHANNEL_LISTING_H_
#define PUBHUB_SERVER_HUB_ROUTING_CHANNEL_LISTING_H_

#include <functional>
#include <string>
#include <vector>

#include "server/base/executor.h"
#include "server/base/limits.h"
#include "server/hub/routing/router.h"

namespace pubhub::hub {

inline constexpr size_t kMaxPageBytes = kMaxResponseBytes / 2;

struct ChannelQuery {
  std::string pattern;  // Empty for all.
  std::string after;    // Only names that sort after this one.
  size_t page_size = 0;
  std::function<bool(absl::string_view)> visible;
};

struct ChannelPage {
  std::vector<std::string> names;
  bool more = false;
};

// Finds the first page of matching channels, in order. It works in short steps
// on `caller`, which must be the calling thread. A page that would be too large
// a response ends early.
void ListChannels(Executor& caller, Router& router, ChannelQuery query,
                  Callback<ChannelPage> done);

}  // namespace pubhub::hub

#endif  // PUBHUB_SERVER_HUB_ROUTING_CHANNEL_LISTING_H_
