#ifndef PUBHUB_SERVER_REDIS_STORE_SCRIPT_RUNNER_H_
#define PUBHUB_SERVER_REDIS_STORE_SCRIPT_RUNNER_H_

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "server/redis/io/connection.h"
#include "server/redis/io/topology.h"

namespace pubhub::redis {

// Runs one Lua script on the masters of its keys, over one connection for each.
// If a master has replicas, an answer waits until they have the change, so that
// a failover cannot take it back; one WAIT serves all the calls before it.
class ScriptRunner {
 public:
  ScriptRunner(Loop& loop, const Settings& settings, Topology& topology,
               absl::string_view script);

  ~ScriptRunner();

  // For EVALSHA. Any thread.
  const std::string& digest() const { return digest_; }

  // `call` is one EVALSHA on keys in the slot of `key`. It is repeated only
  // where Redis says that it did not run.
  void Run(std::string key, Commands call, OnReply done);

  void Tick();

 private:
  struct Call {
    std::string key;
    Commands command;
    OnReply done;
    uint64_t give_up_at;  // A tick.
    bool repeated = false;
    Reply reply = {};  // While it waits for replicas.
  };

  struct Master {
    std::shared_ptr<Connection> connection;
    // From the last polls; empty before the first.
    std::deque<int> recent_replicas;
    std::vector<Call> unreplicated;
    bool waiting = false;
  };

  void Start(Call call);
  std::shared_ptr<Master> MasterAt(const Address& address);
  void OnCallReply(const std::shared_ptr<Master>& master, Call call,
                   const Reply& reply);
  void PollReplicas(const std::shared_ptr<Master>& master);
  void Replicate(const std::shared_ptr<Master>& master);

  Loop& loop_;
  const Settings& settings_;
  Topology& topology_;
  const std::string script_;
  const std::string digest_;
  std::map<std::string, std::shared_ptr<Master>> masters_;  // By address.
  std::vector<Call> to_repeat_;
  size_t pending_bytes_ = 0;
  uint64_t ticks_ = 0;
};

}  // namespace pubhub::redis

#endif  // PUBHUB_SERVER_REDIS_STORE_SCRIPT_RUNNER_H_
