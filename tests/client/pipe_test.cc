#include "pubhub/pipe.h"

#include <thread>

#include "tests/client/client_test.h"

namespace pubhub::test {
namespace {

class PipeClientTest : public ClientTest {
 protected:
  static std::string Recv(PipeReceiver& receiver) {
    const auto message = receiver.Recv();
    return message.ok() ? message->value_or("closed")
                        : message.status().ToString();
  }
};

TEST_F(PipeClientTest, EachMessageArrivesOnceAcrossBrokenConnections) {
  options_.limits.pipe_bytes = kKiB;  // So that the sender waits for room too.
  const Client client = Connect();
  const Names payloads = Numbered("message ", 2000);
  const std::jthread sending([&] {
    PipeSender sender(client, {"p"});
    for (const std::string& payload : payloads) ASSERT_OK(sender.Send(payload));
    ASSERT_OK(sender.Close());
  });
  PipeReceiver receiver(client, {"p"});
  for (size_t i = 0; i < payloads.size(); ++i) {
    ASSERT_EQ(Recv(receiver), payloads[i]);
    if (i % 100 == 50) relay_.Cut();
  }
  EXPECT_EQ(Recv(receiver), "closed");
  EXPECT_EQ(Recv(receiver), "closed");
  EXPECT_EQ(Direct().PipeInfo("p").outcome, "NO_SUCH_PIPE");
}

TEST_F(PipeClientTest, ASendWhoseAnswerIsLostIsNotDoubled) {
  PipeSender sender(Connect(), {"p"});
  relay_.Mute();
  std::jthread sending([&] { EXPECT_OK(sender.Send("once")); });
  Rpc rpc = Direct();
  EXPECT_TRUE(
      Eventually([&] { return rpc.PipeInfo("p")->message_count() == 1; }));
  relay_.Cut();
  sending.join();
  EXPECT_EQ(rpc.PipeInfo("p")->message_count(), 1);
}

TEST_F(PipeClientTest, ASendInDoubtWhoseRepeatIsRefusedRulesOutACleanClose) {
  PipeSender sender(Connect(), {"p"});
  relay_.Mute();
  std::jthread sending([&] {
    EXPECT_EQ(ErrorReason(sender.Send("in doubt")), "PAYLOAD_TOO_LARGE");
  });
  EXPECT_TRUE(
      Eventually([&] { return Direct().PipeInfo("p")->message_count() == 1; }));
  options_.limits.payload_bytes = 1;
  Restart();
  sending.join();

  EXPECT_FALSE(sender.Close().ok());
  EXPECT_EQ(Direct().PipeInfo("p").outcome, "NO_SUCH_PIPE");
}

TEST_F(PipeClientTest, BothEndsReportARestartAsDataLoss) {
  const Client client = Connect();
  PipeSender sender(client, {"p"});
  PipeReceiver receiver(client, {"p"});
  ASSERT_OK(sender.Send("a"));
  EXPECT_EQ(Recv(receiver), "a");
  Restart();
  EXPECT_TRUE(absl::IsDataLoss(sender.Send("b")));
  EXPECT_TRUE(absl::IsDataLoss(sender.Close()));
  EXPECT_THAT(Recv(receiver), StartsWith("DATA_LOSS"));
  EXPECT_THAT(Recv(receiver), StartsWith("DATA_LOSS"));
}

TEST_F(PipeClientTest, WhatWasNotHandledWaitsForTheNextReceiver) {
  const Client client = Connect();
  Direct().Send("p", {"a", "b", "c"});
  {
    PipeReceiver receiver(client, {"p"});
    EXPECT_EQ(Recv(receiver), "a");
    EXPECT_EQ(Recv(receiver), "b");
  }
  PipeReceiver receiver(client, {"p"});
  EXPECT_EQ(Recv(receiver), "b");
  ASSERT_OK(receiver.Ack());
  EXPECT_EQ(client.InspectPipe({"p"})->messages, 1);
}

TEST_F(PipeClientTest, AnAbortReachesTheReceiverAndEndsAWaitingSend) {
  options_.limits.pipe_bytes = 100;
  const Client client = Connect();
  PipeSender sender(client, {"p"});
  const std::string payload(80, 'x');
  ASSERT_OK(sender.Send(payload));
  std::jthread waiting([&] { EXPECT_FALSE(sender.Send(payload).ok()); });
  ASSERT_OK(sender.Abort("no more"));
  waiting.join();
  PipeReceiver receiver(client, {"p"});
  EXPECT_EQ(Recv(receiver), payload);
  EXPECT_EQ(Recv(receiver), "ABORTED: the sender gave up: no more");
}

TEST_F(PipeClientTest, ASecondCloseDoesNotEndTheNextPipe) {
  const Client client = Connect();
  PipeSender sender(client, {"p"});
  ASSERT_OK(sender.Close());
  PipeReceiver receiver(client, {"p"});
  EXPECT_EQ(Recv(receiver), "closed");
  EXPECT_OK(sender.Abort("cleaning up"));
  EXPECT_TRUE(absl::IsFailedPrecondition(sender.Send("late")));
  EXPECT_EQ(Direct().PipeInfo("p").outcome, "NO_SUCH_PIPE");
}

TEST_F(PipeClientTest, AnAbortThatIsRefusedStillRulesOutACleanClose) {
  options_.limits.payload_bytes = 10;
  PipeSender sender(Connect(), {"p"});
  ASSERT_OK(sender.Send("half"));
  EXPECT_EQ(ErrorReason(sender.Abort("more than the limit")),
            "PAYLOAD_TOO_LARGE");
  EXPECT_FALSE(sender.Close().ok());
  EXPECT_FALSE(Direct().PipeInfo("p")->closed());
}

TEST_F(PipeClientTest, AQuietSenderKeepsItsPipeAlive) {
  PipeSender sender(Connect(), {"p"}, {.ttl = absl::Seconds(2)});
  ASSERT_OK(sender.Send("waits"));
  // A receiver of another pipe is the clock: it gives up after more than a TTL.
  PipeReceiver clock(Connect(), {"other"},
                     {.idle_timeout = absl::Milliseconds(2500)});
  EXPECT_THAT(Recv(clock), StartsWith("NOT_FOUND"));
  EXPECT_EQ(Direct().Receive("p").Next(), "waits");
  Direct().Send("other", {"may be called again"});
  EXPECT_EQ(Recv(clock), "may be called again");
}

}  // namespace
}  // namespace pubhub::test
