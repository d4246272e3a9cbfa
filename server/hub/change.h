#ifndef PUBHUB_SERVER_HUB_CHANGE_H_
#define PUBHUB_SERVER_HUB_CHANGE_H_

#include <array>
#include <string>
#include <vector>

#include "server/hub/routing/topic.h"

namespace pubhub::hub {

// A change to one stream's subscriptions. The names are valid, and may repeat.
struct Change {
  enum Action { kAdd, kRemove };

  size_t size() const {
    return names[kChannel].size() + names[kPattern].size();
  }
  bool empty() const { return size() == 0 && !all[kChannel] && !all[kPattern]; }

  Action action = kAdd;
  std::array<std::vector<std::string>, 2> names = {};  // By Kind.
  std::array<bool, 2> all = {};  // By Kind: remove all of that kind.
};

}  // namespace pubhub::hub

#endif  // PUBHUB_SERVER_HUB_CHANGE_H_
