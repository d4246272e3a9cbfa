#include "server/hub/routing/pattern_index.h"

namespace pubhub::hub {

void PatternIndex::Update(absl::string_view pattern,
                          absl::FunctionRef<void(Topic&)> edit) {
  auto entry = by_name_.find(pattern);
  if (entry == by_name_.end()) {
    entry = by_name_.insert(std::make_unique<Pattern>(pattern)).first;
    File(**entry);
  }
  Pattern& topic = **entry;
  subscriptions_ -= topic.subscriptions;
  edit(topic);
  subscriptions_ += topic.subscriptions;
  if (topic.subscriptions == 0) {
    Unfile(topic);
    by_name_.erase(entry);
  }
}

void PatternIndex::Scan(absl::string_view first, Visitor visit) const {
  auto next = by_name_.lower_bound(first);
  while (next != by_name_.end() && visit(**next, (*next)->glob)) ++next;
}

void PatternIndex::File(Pattern& pattern) {
  if (!pattern.glob.anchored()) ++unindexed_;
  UpdateBucket(pattern.glob, [&](Bucket& bucket) {
    pattern.slot = bucket.size();
    bucket.push_back(&pattern);
  });
}

void PatternIndex::Unfile(const Pattern& pattern) {
  if (!pattern.glob.anchored()) --unindexed_;
  UpdateBucket(pattern.glob, [&](Bucket& bucket) {
    bucket.back()->slot = pattern.slot;
    bucket[pattern.slot] = bucket.back();
    bucket.pop_back();
  });
}

void PatternIndex::UpdateBucket(const Glob& glob,
                                absl::FunctionRef<void(Bucket&)> edit) {
  by_prefix_.Update(glob.Prefix(), [&](BySuffix& by_suffix) {
    by_suffix.Update(glob.ReversedSuffix(), edit);
  });
}

}  // namespace pubhub::hub
