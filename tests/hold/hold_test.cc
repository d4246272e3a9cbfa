// The server as a process, under the loads that would make it swell or fall
// over.

#include <deque>
#include <thread>

#include "absl/strings/str_cat.h"
#include "server/process/host.h"
#include "tests/support/daemon.h"
#include "tests/support/service_test.h"

namespace pubhub::test {
namespace {

// Publishes, subscribes and uses a pipe without pause, and must never be let
// down.
std::jthread HealthyClient(const std::string& address) {
  return std::jthread([address](const std::stop_token& stop) {
    Rpc rpc(address);
    Events events = rpc.Subscribe({"healthy"});
    PipeReader reader = rpc.Receive("healthy", "auto_ack: true");
    for (int i = 0; !stop.stop_requested(); ++i) {
      const std::string number = std::to_string(i);
      ASSERT_EQ(rpc.Publish("healthy", number), 1);
      ASSERT_EQ(events.Next(), "healthy: " + number);
      ASSERT_EQ(rpc.Send("healthy", {number}).outcome, "OK");
      ASSERT_EQ(reader.Next(), number);
    }
  });
}

class PressureTest : public ::testing::Test {
 protected:
  // Half have a process that is stopped, and half just never read.
  void FreezeSubscribers() {
    const std::string cli = std::filesystem::read_symlink("/proc/self/exe")
                                .replace_filename("pubhub");
    for (size_t i = 0; i < 100; ++i) {
      stopped_.emplace_back(
          Names{cli, "--server", daemon_.address(), "subscribe", frozen_[i]});
      ASSERT_TRUE(Eventually([&] { return rpc_.NumSub(frozen_[i]) == 1; }));
      stopped_.back().Signal(SIGSTOP);
      unread_.push_back(Rpc(daemon_.address()).Subscribe({frozen_[100 + i]}));
    }
  }

  void FloodFrozen(size_t payload_bytes, size_t messages, int rounds) {
    for (int round = 0; round < rounds; ++round) {
      for (const std::string& channel : frozen_) {
        ASSERT_EQ(rpc_.Publish(BatchOf(Names(messages, channel),
                                       std::string(payload_bytes, 'x')))
                      .outcome,
                  "OK");
      }
    }
  }

  void FillPipes() {
    for (size_t i = 0; i < accepted_.size(); ++i) {
      while (rpc_.Send(absl::StrCat("p", i), {chunk_}, "ttl { seconds: 3600 }")
                 .outcome == "OK") {
        ++accepted_[i];
      }
    }
  }

  void MatchThousandsOfPatterns() {
    const std::string channel(1000, 'm');
    for (size_t stream = 0; stream < 30; ++stream) {
      Names patterns;
      for (size_t i = 0; i < 100; ++i) {
        patterns.push_back(channel.substr(0, stream + 1) + "*" +
                           channel.substr(0, i));
      }
      unread_.push_back(Rpc(daemon_.address()).PSubscribe(patterns));
    }
    EXPECT_EQ(rpc_.Publish(channel, std::string(100'000, 'x')), 3000);
    EXPECT_EQ(rpc_.Publish(BatchOf(Names(2000, channel), std::string(500, 'x')))
                  .outcome,
              "OK");
  }

  Daemon daemon_{{"--max-memory", "256MiB", "--max-pipe", "64KiB", "--threads",
                  "2", "--heartbeat", "1h"}};
  Rpc rpc_{daemon_.address()};
  const Names frozen_ = Numbered("frozen.", 200);
  std::deque<Process> stopped_;
  std::deque<Events> unread_;
  const std::string chunk_ = std::string(20'000, 'p');
  std::vector<size_t> accepted_ = std::vector<size_t>(2500);
};

TEST_F(PressureTest, EverythingAtOnceStaysUnderTwiceTheLimit) {
  std::jthread healthy = HealthyClient(daemon_.address());
  FreezeSubscribers();
  FillPipes();

  CallState deaf("");
  Rpc deaf_connection(daemon_.address());
  const auto stream = deaf_connection.pubsub().PublishStream(&deaf.context);
  const std::jthread never_reading([&] {
    const v1::PublishRequest request = BatchOf(Names(50'000, "nobody"), "");
    for (int i = 0; i < 5000 && stream->Write(request);) ++i;
  });

  MatchThousandsOfPatterns();
  FloodFrozen(0, 20'000, 2);
  FloodFrozen(kMiB, 1, 14);
  deaf.context.TryCancel();
  healthy = {};

  const int64_t peak = daemon_.process().MemoryBytes("VmHWM");
  std::cout << "peak resident MiB: " << peak / kMiB << "\n";
  EXPECT_LT(peak, 512 * kMiB);
  EXPECT_GT(MetricOf(daemon_.admin_port(),
                     R"(pubhub_dropped_messages_total{reason="memory"})"),
            0);
  for (size_t i = 0; i < accepted_.size(); ++i) {
    ASSERT_EQ(accepted_[i], 3);
    ASSERT_TRUE(rpc_.Receive(absl::StrCat("p", i)).Next(3) == Names(3, chunk_));
  }
}

TEST(ReconnectTest, TenThousandSubscribersAllGetBackIn) {
  RaiseFileLimit();
  Daemon daemon;
  std::deque<Rpc> connections;
  for (int round = 0; round < 2; ++round) {
    // All start to connect before any is waited for.
    connections.clear();
    for (int i = 0; i < 10'000; ++i) {
      connections.emplace_back(daemon.address()).channel()->GetState(true);
    }
    std::deque<Events> streams;
    for (Rpc& rpc : connections) {
      streams.push_back(
          rpc.Open(Text<v1::SubscribeRequest>("channels: 'all'")));
    }
    for (Events& events : streams) ASSERT_EQ(events.Next(), "subscribed 1");
    EXPECT_EQ(connections.front().Publish("all", "x"), 10'000);
    for (Events& events : streams) ASSERT_EQ(events.Next(), "all: x");
    daemon.process().Stop(SIGKILL);
    daemon.Start();
  }
}

TEST(DescriptorTest, OutOfThemTheServerSaysSoAndRecovers) {
  const Daemon daemon({}, {"prlimit", "--nofile=200"});
  Rpc early(daemon.address());
  Events events = early.Subscribe({"a"});
  std::deque<Socket> hogs;
  for (int i = 0; i < 300; ++i) hogs.push_back(Socket::Connect(daemon.port()));
  EXPECT_TRUE(Eventually([&] {
    return HttpGet(daemon.admin_port(), "/readyz")
        .starts_with("out of file descriptors");
  }));
  EXPECT_EQ(early.Publish("a", "x"), 1);
  hogs.clear();
  AwaitReady(daemon.admin_port());
  EXPECT_TRUE(
      Eventually([&] { return Rpc(daemon.address()).Publish("a", "x") == 1; }));
}

}  // namespace
}  // namespace pubhub::test
