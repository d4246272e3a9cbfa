#include "server/redis/broker/cover.h"

#include <algorithm>
#include <deque>

#include "absl/strings/str_replace.h"
#include "server/hub/routing/glob.h"

namespace pubhub::redis {
namespace {

// Each pattern adds some 5% to Redis's cost for a publish. Hearing everything
// costs a replica more, so the first division may go further.
constexpr size_t kFewPatterns = 12;
constexpr size_t kMostPatterns = 64;

}  // namespace

void Cover::Add(absl::string_view pattern) {
  ++prefixes_[hub::Glob(pattern).Prefix()];
}

void Cover::Remove(absl::string_view pattern) {
  const auto entry = prefixes_.find(hub::Glob(pattern).Prefix());
  if (--entry->second == 0) prefixes_.erase(entry);
}

std::set<std::string> Cover::Patterns() const {
  std::set<std::string> patterns;
  for (std::deque<std::string> stems = {""}; !stems.empty();
       stems.pop_front()) {
    const std::string& stem = stems.front();
    const size_t others = patterns.size() + stems.size() - 1;
    const size_t room = stem.empty()
                            ? kMostPatterns
                            : kFewPatterns - std::min(kFewPatterns, others);
    if (!prefixes_.contains(stem)) {
      if (const std::set<std::string> branches = Branches(stem, room);
          branches.size() <= room) {
        stems.insert(stems.end(), branches.begin(), branches.end());
        continue;
      }
    }
    patterns.insert(
        absl::StrReplaceAll(
            stem, {{"\\", "\\\\"}, {"*", "\\*"}, {"?", "\\?"}, {"[", "\\["}}) +
        "*");
  }
  return patterns;
}

std::set<std::string> Cover::Branches(const std::string& stem,
                                      size_t limit) const {
  std::set<std::string> branches;
  auto first = prefixes_.lower_bound(stem);
  while (first != prefixes_.end() && first->first.starts_with(stem) &&
         branches.size() <= limit) {
    const std::string& low = first->first;
    // UTF-8 has no byte 0xFF, so this sorts after the whole group.
    const auto end =
        prefixes_.lower_bound(low.substr(0, stem.size() + 1) + '\xFF');
    branches.emplace(low.begin(),
                     std::ranges::mismatch(low, std::prev(end)->first).in1);
    first = end;
  }
  return branches;
}

}  // namespace pubhub::redis
