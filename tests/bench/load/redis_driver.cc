#include "tests/bench/load/peer_driver.h"
#include "tests/bench/load/peer_text.h"

namespace pubhub::bench {
namespace {

class RedisDriver final : public PeerDriver {
 public:
  RedisDriver(const Target& target, Workload& workload)
      : PeerDriver(target, workload) {
    size_t index = 0;
    for (const Subscription& wanted : workload.Subscriptions()) {
      Link& link =
          Connect([this, subscriber = index++](std::string_view& input) {
            return TakePush(subscriber, input);
          });
      for (const std::string& channel : wanted.channels) {
        AppendCommand({"SUBSCRIBE", channel}, link.output);
      }
      for (const std::string& prefix : wanted.prefixes) {
        AppendCommand({"PSUBSCRIBE", prefix + "*"}, link.output);
      }
      for (unconfirmed_ = wanted.channels.size() + wanted.prefixes.size();
           unconfirmed_ > 0;) {
        Poll();
      }
    }
    for (size_t i = 0; i < workload.shape().publishers; ++i) {
      publishers_.push_back(&Connect([](std::string_view& input) {
        std::string_view count;
        return TakeLine(input, count);
      }));
    }
  }

  void Send(size_t publisher) override {
    Link& link = *publishers_[publisher];
    workload_.NextBatch(
        publisher, [&](std::string_view channel, std::string_view payload) {
          AppendCommand({"PUBLISH", channel, payload}, link.output);
        });
    link.Flush();
  }

 private:
  // A message ends in its payload, and a confirmation in a number.
  bool TakePush(size_t subscriber, std::string_view& input) {
    std::string_view line;
    std::string_view last;
    if (!TakeLine(input, line)) return false;
    for (size_t left = Number(line.substr(1)); left > 0; --left) {
      if (!TakeLine(input, line)) return false;
      if (line[0] == '$' && !TakeBytes(input, Number(line.substr(1)), last)) {
        return false;
      }
    }
    line[0] == '$' ? workload_.OnDelivery(subscriber, last)
                   : static_cast<void>(--unconfirmed_);
    return true;
  }
};

}  // namespace

std::unique_ptr<Driver> NewRedisDriver(const Target& target,
                                       Workload& workload) {
  return std::make_unique<RedisDriver>(target, workload);
}

}  // namespace pubhub::bench
