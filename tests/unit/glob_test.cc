#include "server/hub/routing/glob.h"

#include <set>
#include <string>

#include "gtest/gtest.h"
#include "server/hub/routing/pattern_index.h"
#include "tests/support/dice.h"
#include "tests/support/plain_glob.h"
#include "tests/support/redis_server.h"

namespace pubhub::hub {
namespace {

TEST(GlobTest, FollowsRedisOnOddPatterns) {
  EXPECT_TRUE(Glob("h?llo*").Matches("hallo"));
  EXPECT_FALSE(Glob("h[^a-e]llo").Matches("hello"));
  EXPECT_TRUE(Glob("[xy").Matches("y")) << "the end closes a set";
  EXPECT_FALSE(Glob("[]x]").Matches("x")) << "] closes a set even at its start";
  EXPECT_TRUE(Glob("[9-0]").Matches("5")) << "a range may run backwards";
  EXPECT_TRUE(Glob("x\\").Matches("x\\")) << "a last backslash is itself";
  EXPECT_TRUE(Glob("???").Matches("€")) << "? is one byte";
}

TEST(GlobTest, ManyStarsDoNotBacktrackWithoutEnd) {
  std::string pattern;
  for (int i = 0; i < 20; ++i) pattern += "a*";
  EXPECT_FALSE(Glob(pattern + "b").Matches(std::string(100'000, 'a')));
}

TEST(GlobTest, AgreesWithARealRedis) {
  const test::RedisServer server;
  test::RedisClient redis(server.port());
  test::Dice dice(1);
  std::set<std::string> names;
  while (names.size() < 300) names.insert(dice.Word("abc[]^-\\*", 3));
  for (const std::string& name : names) redis.Call({"SET", name, ""});

  for (int i = 0; i < 5000; ++i) {
    const std::string pattern = dice.Word("abc[[]]^-\\*?", 7);
    const test::Words keys = redis.Call({"KEYS", pattern});
    const std::set<std::string> matches(keys.begin(), keys.end());
    const Glob glob(pattern);
    for (const std::string& name : names) {
      ASSERT_EQ(glob.Matches(name), matches.contains(name))
          << pattern << " on " << name;
    }
  }
}

void JoinPattern(PatternIndex& index, const std::string& pattern) {
  index.Update(pattern, [](Topic& topic) { topic.Join(0, nullptr); });
}

TEST(PatternIndexTest, FindsWhatAPlainScanFinds) {
  test::Dice dice(2);
  PatternIndex index;
  std::set<std::string> patterns;
  for (int i = 0; i < 3000; ++i) {
    const std::string pattern = dice.Word("aabb**?\\", 5);
    if (patterns.erase(pattern) > 0) {
      index.Update(pattern, [](Topic& topic) { topic.Leave(0); });
    } else {
      patterns.insert(pattern);
      JoinPattern(index, pattern);
    }
    const std::string name = dice.Word("aabb*", 6);
    std::multiset<std::string> expected;
    for (const std::string& each : patterns) {
      if (test::PlainGlob(each, name)) expected.insert(each);
    }
    std::multiset<std::string> found;
    index.ForEachMatch(name,
                       [&](const Topic& topic) { found.insert(topic.name); });
    ASSERT_EQ(found, expected) << name;
  }
  EXPECT_EQ(index.size(), patterns.size());
}

TEST(PatternIndexTest, TriesOnlyPatternsWhoseEndsFit) {
  PatternIndex index;
  for (int i = 0; i < 1000; ++i) {
    JoinPattern(index, "user." + std::to_string(i) + ".*");
    JoinPattern(index, "user.*." + std::to_string(i));
    JoinPattern(index, "*:" + std::to_string(i));
  }
  EXPECT_EQ(index.ForEachMatch("user.7.8", [](const Topic&) {}), 2);
  EXPECT_EQ(index.ForEachMatch("order.7", [](const Topic&) {}), 0);
}

}  // namespace
}  // namespace pubhub::hub
