#ifndef PUBHUB_SERVER_HUB_DELIVERY_AUDIENCE_H_
#define PUBHUB_SERVER_HUB_DELIVERY_AUDIENCE_H_

#include <string>

#include "absl/container/inlined_vector.h"
#include "server/hub/routing/topic.h"

namespace pubhub::hub {

class Subscriber;

// Those of one worker's streams that subscribe to one channel or pattern. That
// worker's thread only.
struct Audience {
  std::string name;
  Kind kind = kChannel;
  absl::InlinedVector<Subscriber*, 1> members;
};

}  // namespace pubhub::hub

#endif  // PUBHUB_SERVER_HUB_DELIVERY_AUDIENCE_H_
