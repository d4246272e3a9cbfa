// Any bytes, to any unary method of a real server that has a subscriber to
// everything. The first byte chooses the method. Every refusal must have a
// reason.

#include <cstdint>
#include <cstdlib>
#include <string>

#include "absl/strings/match.h"
#include "server/process/logging.h"
#include "tests/support/service_test.h"

namespace pubhub::test {
namespace {

struct Target {
  Target() { SetUpLogging({.log_level = "error"}); }

  std::unique_ptr<Server> server = StartServer(TestOptions());
  Rpc rpc{Loopback(server->address().port)};
};

constexpr const char* kMethods[] = {
    "PubSubService/Publish",     "PubSubService/AddSubscriptions",
    "PubSubService/Unsubscribe", "PubSubService/PubSubInfo",
    "PipeService/PipeSend",      "PipeService/PipeClose",
    "PipeService/PipeAck",       "PipeService/PipeInfo"};

void Call(uint8_t choice, const std::string& request) {
  static auto* target = new Target;
  const size_t method = choice % std::size(kMethods);
  std::optional<Events> everything;
  if (method == 0) everything.emplace(target->rpc.PSubscribe({"*"}));
  std::string response;
  const std::string outcome = target->rpc.Raw(
      std::string("/pubhub.v1.") + kMethods[method], request, &response);
  if (outcome != "OK" && !absl::StartsWith(outcome, "BAD_") &&
      !absl::StartsWith(outcome, "NO_SUCH_") &&
      !absl::StartsWith(outcome, "PIPE_") && outcome != "POSITION_GONE" &&
      outcome != "MEMORY_FULL") {
    std::abort();
  }
  v1::PublishResponse counts;
  if (!everything.has_value() || !counts.ParseFromString(response)) return;
  for (const std::string& event : everything->Next(counts.receivers_size())) {
    if (!event.starts_with("* ")) std::abort();
  }
}

}  // namespace
}  // namespace pubhub::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size > 0) pubhub::test::Call(data[0], std::string(data + 1, data + size));
  return 0;
}
