#ifndef PUBHUB_SERVER_HUB_ROUTING_TOPIC_H_
#define PUBHUB_SERVER_HUB_ROUTING_TOPIC_H_

#include <cstdint>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/hash/hash.h"
#include "absl/strings/string_view.h"

namespace pubhub::hub {

struct Audience;

enum Kind : uint8_t { kChannel, kPattern };
inline constexpr Kind kKinds[] = {kChannel, kPattern};

constexpr const char* NameOf(Kind kind) {
  return kind == kChannel ? "channel" : "pattern";
}

// A channel or a pattern that has subscriptions, as the router knows it: how
// many there are, and which workers hold them.
struct Topic {
  // One worker's part. The router passes `audience` back to that worker, and
  // never looks inside.
  struct Stake {
    int worker;
    uint32_t subscriptions;
    Audience* audience;
  };

  void Join(int worker, Audience* audience);
  void Leave(int worker);

  std::string name;
  uint32_t subscriptions = 0;
  absl::InlinedVector<Stake, 1> stakes;
};

// A name with its hash, so that a publish computes that only once.
struct HashedName {
  HashedName() = default;
  explicit HashedName(absl::string_view name)
      : name(name), hash(absl::Hash<absl::string_view>()(name)) {}

  // One of at most 256. The tables themselves use the hash's low bits.
  size_t Shard(size_t shards) const { return (hash >> 56) % shards; }

  absl::string_view name;
  size_t hash = 0;
};

// A key that equals whatever its hash leads to, and only starts loading that.
struct Glance {
  size_t hash;
};

// Lets a set or btree of pointers to things with a `name` be searched by name.
struct ByName {
  static absl::string_view Of(absl::string_view name) { return name; }
  static absl::string_view Of(const HashedName& key) { return key.name; }
  template <typename Pointer>
  static auto Of(const Pointer& named)
      -> decltype(absl::string_view(named->name)) {
    return named->name;
  }

  struct Hash {
    using is_transparent = void;
    size_t operator()(const HashedName& key) const { return key.hash; }
    size_t operator()(Glance key) const { return key.hash; }
    size_t operator()(const auto& key) const {
      return HashedName(Of(key)).hash;
    }
  };
  struct Equal {
    using is_transparent = void;
    bool operator()(const auto& a, const auto& b) const {
      return Of(a) == Of(b);
    }
    bool operator()(const auto& named, Glance /*key*/) const {
      __builtin_prefetch(&*named);
      return true;
    }
  };
  struct Less {
    using is_transparent = void;
    bool operator()(const auto& a, const auto& b) const {
      return Of(a) < Of(b);
    }
  };
};

}  // namespace pubhub::hub

#endif  // PUBHUB_SERVER_HUB_ROUTING_TOPIC_H_
