#ifndef PUBHUB_SERVER_PROCESS_OPTIONS_H_
#define PUBHUB_SERVER_PROCESS_OPTIONS_H_

#include <string>

#include "absl/time/time.h"
#include "server/access/options.h"
#include "server/base/address.h"
#include "server/base/limits.h"
#include "server/redis/settings.h"

namespace pubhub {

// Everything that flags set, with the defaults. docs/configuration.md describes
// each.
struct Options {
  Address listen = {"127.0.0.1", 50051};
  Address admin_listen = {"127.0.0.1", 9464};
  int threads = 1;
  absl::Duration heartbeat = absl::Seconds(15);
  absl::Duration drain = absl::Seconds(3);
  std::string log_level = "info";
  std::string log_format = "text";
  Limits limits;
  access::Options access;
  redis::Options redis;
};

}  // namespace pubhub

#endif  // PUBHUB_SERVER_PROCESS_OPTIONS_H_
