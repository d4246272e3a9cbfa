#ifndef PUBHUB_SERVER_REDIS_STORE_REDIS_STORE_H_
#define PUBHUB_SERVER_REDIS_STORE_REDIS_STORE_H_

#include <string>

#include "server/base/limits.h"
#include "server/pipe/store.h"
#include "server/redis/broker/link.h"
#include "server/redis/store/script_runner.h"

namespace pubhub::redis {

// The Store of replicas: each call is one run of pipe.lua. A receiver's token
// names its replica, which is how a sender wakes it. Workers call it, and it
// crosses over to the loop.
class RedisStore final : public pipe::Store {
 public:
  RedisStore(Loop& loop, const Settings& settings, Topology& topology,
             Link& link, const Limits& limits);

  void Send(Executor& caller, const std::string& key, pipe::Append append,
            Callback<pipe::Appended> done) override;
  void Receive(Executor& caller, const std::string& key, pipe::Read read,
               Callback<pipe::Reading> done) override;
  void Ack(Executor& caller, const std::string& key, pipe::Position position,
           Callback<v1::PipeAckResponse> done) override;
  void Stat(Executor& caller, const std::string& key,
            Callback<v1::PipeInfoResponse> done) override;
  std::string NewReceiver() override;
  void Release(const std::string& key, const std::string& receiver) override;
  int64_t pipe_count() const override {
    return static_cast<int64_t>(watchers().size());
  }

  void Tick() { runner_.Tick(); }  // On the loop.

 private:
  std::string StemOf(const std::string& key) const;
  // The script's call, which `more` further words must complete.
  Commands CallOf(const std::string& key,
                  std::initializer_list<absl::string_view> arguments,
                  size_t more = 0) const;
  // `decode` runs on the loop, with the script's results.
  template <typename Result, typename Decode>
  void Run(const std::string& key, Commands call, Callback<Result> done,
           Decode decode);

  bool IsAlive(absl::string_view receiver);
  void Wake(absl::string_view receiver);

  Loop& loop_;
  const Settings& settings_;
  Link& link_;
  const Limits& limits_;
  ScriptRunner runner_;
  std::atomic<uint64_t> receivers_ = 0;
};

}  // namespace pubhub::redis

#endif  // PUBHUB_SERVER_REDIS_STORE_REDIS_STORE_H_
