#ifndef PUBHUB_SERVER_REDIS_BROKER_COVER_H_
#define PUBHUB_SERVER_REDIS_BROKER_COVER_H_

#include <cstdint>
#include <set>
#include <string>

#include "absl/container/btree_map.h"

namespace pubhub::redis {

// Redis tries every pattern on every publish, so a replica gives it only a few
// prefixes that cover its own patterns, and matches those itself. One thread at
// a time.
class Cover {
 public:
  void Add(absl::string_view pattern);
  void Remove(absl::string_view pattern);

  // Patterns for Redis, each a prefix and a star. No two match the same
  // channel.
  std::set<std::string> Patterns() const;

 private:
  // Divides the prefixes that start with `stem` by their next byte, and gives
  // the common start of each group. Stops once it has more than `limit`.
  std::set<std::string> Branches(const std::string& stem, size_t limit) const;

  // How many patterns have each.
  absl::btree_map<std::string, uint32_t> prefixes_;
};

}  // namespace pubhub::redis

#endif  // PUBHUB_SERVER_REDIS_BROKER_COVER_H_
