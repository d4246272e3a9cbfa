#ifndef PUBHUB_CLIENT_CLI_COMMAND_LINE_H_
#define PUBHUB_CLIENT_CLI_COMMAND_LINE_H_

#include <functional>
#include <variant>

#include "pubhub/client.h"

namespace pubhub::cli {

// Where to connect, and what to do there.
struct Invocation {
  ClientOptions client;
  std::function<absl::Status(const Client&)> command;
};

// What the command line and the environment ask for or, after printing help,
// the version or what is wrong, the code to exit with. The main thread only.
std::variant<Invocation, int> ParseCommandLine(int argc, char** argv);

}  // namespace pubhub::cli

#endif  // PUBHUB_CLIENT_CLI_COMMAND_LINE_H_
