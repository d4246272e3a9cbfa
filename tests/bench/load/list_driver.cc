#include "tests/bench/load/peer_driver.h"
#include "tests/bench/load/peer_text.h"

namespace pubhub::bench {
namespace {

// A list as a pipe. It pops only what it knows is there, so no call is wasted.
class ListDriver final : public PeerDriver {
 public:
  ListDriver(const Target& target, Workload& workload, bool variadic)
      : PeerDriver(target, workload), variadic_(variadic) {
    publishers_.push_back(&Connect(
        [this](std::string_view& input) { return TakeLength(input); }));
  }

  void Send(size_t publisher) override {
    std::string& output = publishers_[publisher]->output;
    if (variadic_) {
      AppendNumber(workload_.shape().batch + 2, output += '*');
      AppendBulk("RPUSH", output);
      AppendBulk("bench", output);
    }
    workload_.NextBatch(
        publisher, [&](std::string_view /*channel*/, std::string_view payload) {
          variadic_ ? AppendBulk(payload, output)
                    : AppendCommand({"RPUSH", "bench", payload}, output);
        });
    publishers_[publisher]->Flush();
  }

 private:
  bool TakeLength(std::string_view& input) {
    std::string_view line;
    if (!TakeLine(input, line)) return false;
    if (variadic_) {
      AppendCommand({"LPOP", "bench", std::to_string(workload_.shape().batch)},
                    consumer_.output);
    } else {
      AppendCommand({"LPOP", "bench"}, consumer_.output);
    }
    if (variadic_ || ++pushed_ % workload_.shape().batch == 0) {
      consumer_.Flush();
    }
    return true;
  }

  bool TakePopped(std::string_view& input) {
    std::string_view line;
    std::string_view payload;
    if (!TakeLine(input, line)) return false;
    if (line[0] == '*') return true;
    if (!TakeBytes(input, Number(line.substr(1)), payload)) return false;
    workload_.OnDelivery(0, payload);
    return true;
  }

  const bool variadic_;
  size_t pushed_ = 0;
  Link& consumer_ =
      Connect([this](std::string_view& input) { return TakePopped(input); });
};

}  // namespace

std::unique_ptr<Driver> NewListDriver(const Target& target, Workload& workload,
                                      bool variadic) {
  return std::make_unique<ListDriver>(target, workload, variadic);
}

}  // namespace pubhub::bench
