#ifndef PUBHUB_SERVER_PROCESS_LOGGING_H_
#define PUBHUB_SERVER_PROCESS_LOGGING_H_

#include "server/process/options.h"

namespace pubhub {

// Sends all logs, those of gRPC too, to standard error in the chosen format.
// Call it once, before other threads start.
void SetUpLogging(const Options& options);

}  // namespace pubhub

#endif  // PUBHUB_SERVER_PROCESS_LOGGING_H_
