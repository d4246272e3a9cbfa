#include <csignal>
#include <cstdlib>
#include <variant>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "client/cli/command_line.h"
#include "client/cli/console.h"
#include "client/cli/interrupt.h"

namespace pubhub::cli {
namespace {

int Run(const Invocation& invocation) {
  const absl::StatusOr<Client> client = Client::Connect(invocation.client);
  const absl::Status status =
      client.ok() ? invocation.command(*client) : client.status();
  if (status.ok()) return 0;
  YieldToInterrupt();
  if (status == OutputClosed()) return 128 + SIGPIPE;
  Say(absl::StrCat(invocation.client.server, ": ", status.message(), " (",
                   absl::StatusCodeToString(status.code()), ")"));
  return 1;
}

}  // namespace
}  // namespace pubhub::cli

int main(int argc, char** argv) {
  pubhub::cli::ExitOnInterrupt();
  // gRPC's own log lines would repeat the error that is printed anyway.
  setenv("GRPC_VERBOSITY", "NONE", /*replace=*/0);
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  const auto parsed = pubhub::cli::ParseCommandLine(argc, argv);
  const auto* invocation = std::get_if<pubhub::cli::Invocation>(&parsed);
  return invocation != nullptr ? pubhub::cli::Run(*invocation)
                               : *std::get_if<int>(&parsed);
}
