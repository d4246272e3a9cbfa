// The matcher and the index against a plain reference. The input's first line
// is a channel, and each further line adds a pattern, or removes it again.

#include <cstdint>
#include <cstdlib>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "server/hub/routing/pattern_index.h"
#include "tests/support/plain_glob.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using pubhub::hub::Topic;
  const std::vector<std::string> lines =
      absl::StrSplit(std::string(data, data + size), '\n');
  pubhub::hub::PatternIndex index;
  std::set<std::string> patterns;
  for (size_t i = 1; i < lines.size(); ++i) {
    const bool adding =
        patterns.erase(lines[i]) == 0 && patterns.insert(lines[i]).second;
    index.Update(lines[i], [&](Topic& topic) {
      adding ? topic.Join(0, nullptr) : topic.Leave(0);
    });
  }
  std::multiset<std::string> expected;
  for (const std::string& pattern : patterns) {
    const bool matches = pubhub::test::PlainGlob(pattern, lines[0]);
    if (matches != pubhub::hub::Glob(pattern).Matches(lines[0])) std::abort();
    if (matches) expected.insert(pattern);
  }
  std::multiset<std::string> found;
  index.ForEachMatch(lines[0],
                     [&](const Topic& topic) { found.insert(topic.name); });
  if (found != expected) std::abort();
  return 0;
}
