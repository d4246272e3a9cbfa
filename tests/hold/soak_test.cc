// Everything at once for PUBHUB_SOAK_SECONDS, with every message accounted for.

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <deque>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "pubhub/pipe.h"
#include "pubhub/publisher.h"
#include "pubhub/subscriber.h"
#include "tests/support/daemon.h"
#include "tests/support/dice.h"
#include "tests/support/service_test.h"

namespace pubhub::test {
namespace {

class SoakTest : public ::testing::Test {
 protected:
  Client Connect() const {
    return Client::Connect({.server = daemon_.address()}).value();
  }

  void Publish() {
    Publisher publisher(Connect());
    Dice dice(5);
    for (; running_; absl::SleepFor(absl::Milliseconds(5))) {
      for (int i = 0; i < 200; ++i) {
        std::string payload = std::to_string(published_++) + " ";
        payload.resize(dice.OneIn(100) ? 20'000 : 20 + dice.Below(200), 'x');
        ASSERT_EQ(
            publisher.Publish(absl::StrCat("soak.", dice.Below(20)), payload),
            absl::OkStatus());
      }
    }
    ASSERT_EQ(publisher.Publish("soak.end", std::to_string(published_)),
              absl::OkStatus());
    ASSERT_EQ(publisher.Flush(), absl::OkStatus());
  }

  // Each message must either arrive in its turn or be counted by a gap.
  void Read(Subscriber subscriber, absl::Duration pause_every_thousand,
            bool frozen) {
    if (frozen) running_.wait(true);
    for (uint64_t next = 0;;) {
      const Event event = subscriber.Next().value();
      if (const auto* gap = std::get_if<Gap>(&event)) {
        ASSERT_EQ(gap->cause, Gap::kOverflow);
        next += gap->dropped.value_or(0);
        dropped_ += gap->dropped.value_or(0);
        continue;
      }
      const auto& message = std::get<Message>(event);
      ASSERT_EQ(std::stoull(message.payload), next++);
      if (message.channel == "soak.end") return;
      if (running_ && next % 1000 == 0) absl::SleepFor(pause_every_thousand);
    }
  }

  void Churn() {
    for (int round = 0; running_; ++round) {
      Rpc rpc(daemon_.address());
      const Events events =
          rpc.Subscribe(Numbered(absl::StrCat("churn.", round, "."), 200));
      ASSERT_EQ(rpc.Add(events.id(), {"soak.1"},
                        Numbered(absl::StrCat("c", round, "."), 50, "*"))
                    .outcome,
                "OK");
      ASSERT_EQ(rpc.Remove(events.id(), {"soak.1"}).outcome, "OK");
      absl::SleepFor(absl::Milliseconds(10));
    }
  }

  void UsePipes() {
    const Client client = Connect();
    const Names payloads = Numbered(std::string(500, 'p'), 500);
    for (int round = 0; running_; ++round) {
      const PipeName name = {absl::StrCat("soak", round)};
      const std::jthread sending([&] {
        PipeSender sender(client, name);
        for (const std::string& payload : payloads) {
          ASSERT_EQ(sender.Send(payload), absl::OkStatus());
        }
        ASSERT_EQ(sender.Close(), absl::OkStatus());
      });
      PipeReceiver receiver(client, name);
      for (const std::string& payload : payloads) {
        ASSERT_EQ(receiver.Recv().value(), payload);
      }
      ASSERT_EQ(receiver.Recv().value(), std::nullopt);
    }
  }

  Daemon daemon_{{"--threads", "2"}};
  std::atomic<bool> running_ = true;
  uint64_t published_ = 0;
  std::atomic<uint64_t> dropped_ = 0;
};

TEST_F(SoakTest, EveryMessageIsAccountedForAndMemoryStaysFlat) {
  const char* setting = std::getenv("PUBHUB_SOAK_SECONDS");
  const int seconds = setting == nullptr ? 15 : std::stoi(setting);
  std::deque<std::jthread> threads;
  for (int i = 0; i < 6; ++i) {
    threads.emplace_back(
        [this, i,
         subscriber = Subscriber::Open(Connect(), {.patterns = {"soak.*"}},
                                       Overflow::kDropOldest)
                          .value()]() mutable {
          Read(std::move(subscriber), absl::Milliseconds(i % 3 == 1 ? 200 : 0),
               /*frozen=*/i % 3 == 2);
        });
  }
  threads.emplace_back([this] { Publish(); });
  threads.emplace_back([this] { Churn(); });
  threads.emplace_back([this] { UsePipes(); });

  std::vector<int64_t> resident(seconds);
  for (int64_t& sample : resident) {
    // The length of the run is what is tested.
    absl::SleepFor(absl::Seconds(1));
    sample =
        daemon_.process().MemoryBytes("VmRSS") / static_cast<int64_t>(kMiB);
  }
  running_ = false;
  running_.notify_all();
  threads.clear();

  // The first third is for the buffers to fill.
  const int64_t middle =
      *std::max_element(&resident[seconds / 3], &resident[2 * seconds / 3]);
  const int64_t last =
      *std::max_element(resident.begin() + 2 * seconds / 3, resident.end());
  std::cout << published_ << " published, " << dropped_ << " in gaps; peak MiB "
            << middle << " in the middle third, " << last << " in the last\n";
  EXPECT_LT(last, middle * 5 / 4);
  const auto metric = [&](const std::string& series) {
    return MetricOf(daemon_.admin_port(), series);
  };
  EXPECT_EQ(metric("pubhub_published_messages_total"), published_ + 1);
  EXPECT_EQ(metric(R"(pubhub_dropped_messages_total{reason="overflow"})"),
            dropped_);
  EXPECT_TRUE(Eventually([&] {
    return metric("pubhub_buffered_bytes") + metric("pubhub_subscribers") == 0;
  }));
}

}  // namespace
}  // namespace pubhub::test
