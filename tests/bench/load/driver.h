#ifndef PUBHUB_TESTS_BENCH_LOAD_DRIVER_H_
#define PUBHUB_TESTS_BENCH_LOAD_DRIVER_H_

#include <memory>
#include <string>

#include "tests/bench/load/workload.h"

namespace pubhub::bench {

struct Target {
  int publish_port = 0;
  int subscribe_port = 0;
  std::string ca_file;  // Turns TLS on.
  std::string token;
};

// Carries a Workload through one system. Its subscriptions are live once it is
// made.
class Driver {
 public:
  virtual ~Driver() = default;

  // Whether the publisher's connection can take a batch now.
  virtual bool Ready(size_t publisher) = 0;
  virtual void Send(size_t publisher) = 0;
  // Waits for the network, and handles what is there.
  virtual void Poll() = 0;
};

// `mode` is one of "stream", "calls", "library" and "pipe".
std::unique_ptr<Driver> NewGrpcDriver(const std::string& mode,
                                      const Target& target, Workload& workload);

std::unique_ptr<Driver> NewRedisDriver(const Target& target,
                                       Workload& workload);
std::unique_ptr<Driver> NewNatsDriver(const Target& target, Workload& workload);
// With `variadic`, one command pushes or pops a whole batch.
std::unique_ptr<Driver> NewListDriver(const Target& target, Workload& workload,
                                      bool variadic);

}  // namespace pubhub::bench

#endif  // PUBHUB_TESTS_BENCH_LOAD_DRIVER_H_
