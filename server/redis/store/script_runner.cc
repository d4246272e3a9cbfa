#include "server/redis/store/script_runner.h"

#include <algorithm>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "openssl/sha.h"
#include "server/base/errors.h"
#include "server/base/limits.h"

namespace pubhub::redis {
namespace {

constexpr size_t kMaxPendingBytes = 64 * kMiB;
constexpr uint64_t kRepeatTicks = 2 * kTicksPerSecond;
constexpr char kWaitMillis[] = "1000";

// A master that has just lost its replica may have lost it to a promotion, and
// then all that it takes is doomed. So replicas are still expected for this
// many polls, one a second, which is time enough to learn of the new master.
constexpr size_t kPollsRemembered = 6;

std::string Sha1(absl::string_view text) {
  unsigned char digest[SHA_DIGEST_LENGTH];
  SHA1(reinterpret_cast<const unsigned char*>(text.data()), text.size(),
       digest);
  return absl::BytesToHexString(
      {reinterpret_cast<const char*>(digest), sizeof(digest)});
}

// Counts lines such as "slave0:ip=...,state=online,offset=14,lag=0".
int ResponsiveReplicas(absl::string_view info) {
  int count = 0;
  for (const absl::string_view line : absl::StrSplit(info, "\r\n")) {
    if (!absl::StrContains(line, ",state=online,")) continue;
    const absl::string_view lag =
        absl::ClippedSubstr(line, line.find(",lag=") + 5);
    int seconds = 0;
    if (absl::SimpleAtoi(lag.substr(0, lag.find(',')), &seconds) &&
        seconds <= 2) {
      ++count;
    }
  }
  return count;
}

}  // namespace

ScriptRunner::ScriptRunner(Loop& loop, const Settings& settings,
                           Topology& topology, absl::string_view script)
    : loop_(loop),
      settings_(settings),
      topology_(topology),
      script_(script),
      digest_(Sha1(script)) {}

// A call that is still unanswered holds its master, which holds the call's
// connection.
ScriptRunner::~ScriptRunner() {
  for (const auto& [address, master] : masters_) master->connection.reset();
}

void ScriptRunner::Run(std::string key, Commands call, OnReply done) {
  if (pending_bytes_ > kMaxPendingBytes) {
    return done(
        Error(reason::kBackplaneDown, "Redis cannot keep up with the pipes"),
        {});
  }
  const size_t bytes = call.bytes().size();
  pending_bytes_ += bytes;
  Start({std::move(key), std::move(call),
         [this, bytes, done = std::move(done)](const absl::Status& status,
                                               const Reply& reply) mutable {
           pending_bytes_ -= bytes;
           done(status, reply);
         },
         ticks_ + kRepeatTicks});
}

void ScriptRunner::Tick() {
  const bool poll = ++ticks_ % kTicksPerSecond == 0;
  std::erase_if(masters_, [&](const auto& entry) {
    Connection& connection = *entry.second->connection;
    connection.Tick();
    if (!topology_.IsMaster(connection.address())) {
      connection.Close("it is no longer a master");
    }
    if (poll) PollReplicas(entry.second);
    return !connection.status().ok();
  });
  for (Call& call : std::exchange(to_repeat_, {})) Start(std::move(call));
}

void ScriptRunner::Start(Call call) {
  const absl::StatusOr<Address> address = topology_.MasterOf(call.key);
  if (!address.ok()) return call.done(address.status(), {});
  const std::shared_ptr<Master> master = MasterAt(*address);
  auto owned = std::make_unique<Call>(std::move(call));
  const Commands& command = owned->command;
  master->connection->Send(
      command, [this, master, owned = std::move(owned)](
                   const absl::Status& status, const Reply& reply) {
        status.ok() ? OnCallReply(master, std::move(*owned), reply)
                    : owned->done(status, reply);
      });
}

std::shared_ptr<ScriptRunner::Master> ScriptRunner::MasterAt(
    const Address& address) {
  std::shared_ptr<Master>& master = masters_[address.ToString()];
  if (master == nullptr || !master->connection->status().ok()) {
    master = std::make_shared<Master>(Master{
        Connection::Open(loop_, settings_, address, Connection::kMaster)});
    PollReplicas(master);
  }
  return master;
}

void ScriptRunner::OnCallReply(const std::shared_ptr<Master>& master, Call call,
                               const Reply& reply) {
  const absl::string_view error = reply.error();
  if (error.empty()) {
    if (std::ranges::max(master->recent_replicas) == 0) {
      return call.done(absl::OkStatus(), reply);
    }
    call.reply = reply;
    master->unreplicated.push_back(std::move(call));
    if (!std::exchange(master->waiting, true)) {
      loop_.Defer([this, master] { Replicate(master); });
    }
    return;
  }
  const absl::string_view kind = error.substr(0, error.find(' '));
  const bool at_once = kind == "NOSCRIPT" || kind == "MOVED";
  // While a slot moves, the script's keys are never all in one place: see
  // pipe.lua.
  if ((at_once || kind == "ASK" || kind == "TRYAGAIN") &&
      ticks_ < call.give_up_at) {
    topology_.OnMoved(error, master->connection->address());
    if (kind == "NOSCRIPT") {
      master->connection->Send({"SCRIPT", "LOAD", script_},
                               [](const absl::Status&, const Reply&) {});
    }
    if (!at_once || std::exchange(call.repeated, true)) {
      return to_repeat_.push_back(std::move(call));
    }
    return Start(std::move(call));
  }
  if (kind == "READONLY") master->connection->Close("it is not a master");
  // Only an ERR can come after the script has changed something.
  const Reason& why = kind == "OOM"   ? reason::kMemoryFull
                      : kind == "ERR" ? reason::kOutcomeUnknown
                                      : reason::kBackplaneDown;
  call.done(Error(why, "Redis refused: ", error), {});
}

void ScriptRunner::PollReplicas(const std::shared_ptr<Master>& master) {
  master->connection->Send(
      {"INFO", "replication"},
      [master](const absl::Status& status, const Reply& info) {
        if (!status.ok()) return;
        if (!info.error().empty()) {
          return master->connection->Close(info.error());
        }
        master->recent_replicas.push_back(ResponsiveReplicas(info.text()));
        if (master->recent_replicas.size() > kPollsRemembered) {
          master->recent_replicas.pop_front();
        }
      });
}

void ScriptRunner::Replicate(const std::shared_ptr<Master>& master) {
  master->waiting = !master->unreplicated.empty();
  if (!master->waiting) return;
  const int wanted = std::ranges::max(master->recent_replicas);
  master->connection->Send(
      {"WAIT", std::to_string(wanted), kWaitMillis},
      [this, master, wanted, calls = std::exchange(master->unreplicated, {})](
          const absl::Status& status, const Reply& reached) mutable {
        const absl::Status outcome =
            !status.ok() ? OutcomeUnknown(status)
            : reached.number() >= wanted
                ? absl::OkStatus()
                : Error(reason::kOutcomeUnknown,
                        "Redis's replicas have not confirmed it");
        for (Call& call : calls) call.done(outcome, call.reply);
        loop_.Defer([this, master] { Replicate(master); });
      });
}

}  // namespace pubhub::redis
