#include <csignal>
#include <string>
#include <variant>

#include "absl/synchronization/mutex.h"
#include "server/process/flags.h"
#include "server/process/host.h"
#include "server/process/logging.h"
#include "server/server.h"
#include "spdlog/spdlog.h"

namespace {

int Serve(const pubhub::Options& options) {
  // Blocked before any thread starts, so that only sigwait sees them.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGTERM);
  sigaddset(&stop_signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);

  pubhub::SetUpLogging(options);
  pubhub::RaiseFileLimit();
  // Debian's Abseil checks the order of gRPC's locks, under one global lock.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  auto server = pubhub::Server::Start(options);
  if (!server.ok()) {
    spdlog::error(std::string(server.status().message()));
    return 1;
  }
  spdlog::info(
      "pubhubd {} serves gRPC on {} and metrics on {}, with {} threads",
      PUBHUB_VERSION, (*server)->address().ToString(),
      (*server)->admin_address().ToString(), options.threads);

  int signal = 0;
  sigwait(&stop_signals, &signal);
  spdlog::info("draining");
  server->reset();
  spdlog::info("stopped");
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  const auto parsed = pubhub::ParseFlags(argc, argv);
  const auto* options = std::get_if<pubhub::Options>(&parsed);
  return options != nullptr ? Serve(*options) : *std::get_if<int>(&parsed);
}
