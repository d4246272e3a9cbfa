#ifndef PUBHUB_SERVER_HUB_ROUTING_PATTERN_INDEX_H_
#define PUBHUB_SERVER_HUB_ROUTING_PATTERN_INDEX_H_

#include <memory>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/functional/function_ref.h"
#include "server/hub/routing/glob.h"
#include "server/hub/routing/name_table.h"
#include "server/hub/routing/radix_tree.h"
#include "server/hub/routing/topic.h"

namespace pubhub::hub {

// All patterns, filed by literal prefix and then by literal suffix, so that a
// publish tries only those that can match. Many threads may read, or one write.
class PatternIndex {
 public:
  // Calls `edit` on the pattern, which is kept only if it has subscriptions.
  void Update(absl::string_view pattern, absl::FunctionRef<void(Topic&)> edit);

  // Visits the patterns that match `channel`. Returns how many it had to try.
  template <typename Visit>
  size_t ForEachMatch(absl::string_view channel, Visit visit) const {
    size_t tried = 0;
    const auto try_all = [&](const Bucket& bucket) {
      tried += bucket.size();
      for (const Pattern* pattern : bucket) {
        if (pattern->prefix_only || pattern->glob.Matches(channel)) {
          visit(*pattern);
        }
      }
    };
    by_prefix_.ForEachPrefixOf(
        channel.begin(), channel.end(), [&](const BySuffix& by_suffix) {
          by_suffix.ForEachPrefixOf(channel.rbegin(), channel.rend(), try_all);
        });
    return tried;
  }

  // Visits patterns in order, from `first` on, while `visit` returns true.
  using Visitor = absl::FunctionRef<bool(const Topic&, const Glob&)>;
  void Scan(absl::string_view first, Visitor visit) const;

  bool Contains(absl::string_view pattern) const {
    return by_name_.contains(pattern);
  }
  size_t size() const { return by_name_.size(); }
  size_t subscriptions() const { return subscriptions_; }
  // Those with neither prefix nor suffix, which every publish tries.
  size_t unindexed() const { return unindexed_; }

 private:
  struct Pattern : Topic {
    explicit Pattern(absl::string_view text) : glob(text) {
      name = std::string(text);
    }

    Glob glob;
    bool prefix_only = glob.prefix_only();  // Then being found is matching.
    size_t slot = 0;                        // In its bucket.
  };
  using Bucket = std::vector<Pattern*>;
  using BySuffix = RadixTree<Bucket>;

  void File(Pattern& pattern);
  void Unfile(const Pattern& pattern);
  void UpdateBucket(const Glob& glob, absl::FunctionRef<void(Bucket&)> edit);

  absl::btree_set<std::unique_ptr<Pattern>, ByName> by_name_;
  RadixTree<BySuffix> by_prefix_;
  size_t subscriptions_ = 0;
  size_t unindexed_ = 0;
};

}  // namespace pubhub::hub

#endif  // PUBHUB_SERVER_HUB_ROUTING_PATTERN_INDEX_H_
