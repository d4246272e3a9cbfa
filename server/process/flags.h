#ifndef PUBHUB_SERVER_PROCESS_FLAGS_H_
#define PUBHUB_SERVER_PROCESS_FLAGS_H_

#include <variant>

#include "server/process/options.h"

namespace pubhub {

// The options from flags and environment or, after printing help, the version
// or what is wrong, the code to exit with.
std::variant<Options, int> ParseFlags(int argc, const char* const* argv);

}  // namespace pubhub

#endif  // PUBHUB_SERVER_PROCESS_FLAGS_H_
