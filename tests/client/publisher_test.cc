#include "pubhub/publisher.h"

#include <map>
#include <thread>

#include "tests/client/client_test.h"

namespace pubhub::test {
namespace {

class PublisherTest : public ClientTest {};

TEST_F(PublisherTest, ConnectFailsAtOnceWithoutAServer) {
  EXPECT_TRUE(absl::IsUnavailable(
      Client::Connect({.server = Loopback(FreePort())}).status()));
}

TEST_F(PublisherTest, WritesAtOnceWhenIdle) {
  Publisher publisher(Connect());
  Events events = Direct().Subscribe({"a"});
  for (const std::string& payload : Numbered("", 50)) {
    ASSERT_OK(publisher.Publish("a", payload));
    ASSERT_EQ(events.Next(), "a: " + payload);
  }
}

TEST_F(PublisherTest, BatchesAndKeepsEachThreadsOrder) {
  Publisher publisher(Connect(), /*max_buffered_bytes=*/10'000);
  Events events = Direct().PSubscribe({"*"});
  std::vector<std::jthread> threads;
  for (const std::string& channel : Numbered("", 4)) {
    threads.emplace_back([&publisher, channel] {
      for (const std::string& payload : Numbered("", 10'000)) {
        EXPECT_OK(publisher.Publish(channel, payload));
      }
      EXPECT_OK(publisher.Flush());
    });
  }
  std::map<char, int> next;
  for (const std::string& event : events.Next(40'000)) {
    ASSERT_EQ(std::stoi(event.substr(5)), next[event[2]]++);
  }
  threads.clear();
  EXPECT_EQ(publisher.totals().receivers, 40'000);
  EXPECT_LT(
      MetricOf(
          server_->admin_address().port,
          R"(grpc_server_msg_received_total{grpc_method="PublishStream",)"
          R"(grpc_service="pubhub.v1.PubSubService",grpc_type="bidi_stream"})"),
      20'000);
}

TEST_F(PublisherTest, StopsAtARefusalUntilFlushReportsIt) {
  Publisher publisher(Connect());
  Events events = Direct().Subscribe({"a"});
  ASSERT_OK(publisher.Publish("", "x"));
  ASSERT_TRUE(Eventually([&] { return publisher.totals().failed == 1; }));
  EXPECT_EQ(ErrorReason(publisher.Publish("a", "refused")), "BAD_NAME");
  EXPECT_EQ(ErrorReason(publisher.Flush()), "BAD_NAME");
  EXPECT_OK(publisher.Publish("a", "works again"));
  EXPECT_OK(publisher.Flush());
  EXPECT_EQ(events.Next(), "a: works again");
}

TEST_F(PublisherTest, ReportsAnUnknownOutcomeAndDoesNotResend) {
  Publisher publisher(Connect());
  Events events = Direct().Subscribe({"a"});
  ASSERT_OK(publisher.Publish("a", "1"));
  ASSERT_OK(publisher.Flush());
  relay_.Mute();
  ASSERT_OK(publisher.Publish("a", "2"));
  EXPECT_THAT(events.Next(2), ElementsAre("a: 1", "a: 2"));
  relay_.Cut();
  EXPECT_TRUE(absl::IsUnknown(publisher.Flush()));
  EXPECT_EQ(publisher.totals().unknown, 1);
  ASSERT_OK(publisher.Publish("a", "3"));
  EXPECT_EQ(events.Next(), "a: 3");
}

TEST_F(PublisherTest, SplitsBatchesForAServerThatTakesLess) {
  options_.limits.request_bytes = kKiB;
  Publisher publisher(Connect());
  Events events = Direct().Subscribe({"a"});
  for (const std::string& payload : Numbered("", 2000))
    ASSERT_OK(publisher.Publish("a", payload));
  ASSERT_OK(publisher.Flush());
  EXPECT_EQ(events.Next(2000), Numbered("a: ", 2000));
  ASSERT_OK(publisher.Publish("a", std::string(kKiB, 'x')));
  EXPECT_EQ(ErrorReason(publisher.Flush()), "REQUEST_TOO_LARGE");
}

TEST_F(PublisherTest, GivesUpOnASilentServer) {
  client_options_.timeout = absl::Seconds(2);
  Publisher publisher(Connect());
  relay_.Mute();
  ASSERT_OK(publisher.Publish("a", "x"));
  EXPECT_THAT(publisher.Flush().ToString(), HasSubstr("silent"));
}

TEST_F(PublisherTest, CarriesOnAfterARestart) {
  Publisher publisher(Connect());
  for (int i = 0; i < 3; ++i) {
    ASSERT_OK(publisher.Publish("a", "x"));
    ASSERT_OK(publisher.Flush());
    Restart();
  }
  EXPECT_EQ(publisher.totals().published, 3);
}

}  // namespace
}  // namespace pubhub::test
