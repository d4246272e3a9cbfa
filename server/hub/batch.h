#ifndef PUBHUB_SERVER_HUB_BATCH_H_
#define PUBHUB_SERVER_HUB_BATCH_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "grpcpp/support/slice.h"
#include "pubhub/v1/pubsub.pb.h"
#include "server/base/limits.h"
#include "server/base/memory_budget.h"

namespace pubhub::hub {

// Adjacent messages on one channel, which are routed as one.
struct Run {
  absl::string_view channel;
  absl::string_view entries;  // Encoded `messages` fields.
  uint32_t count;
};

// The checked messages of one PublishRequest. Immutable, so any thread may
// call.
class Batch {
 public:
  // Fails if any message is invalid.
  static absl::StatusOr<std::shared_ptr<const Batch>> Parse(
      grpc::Slice request, const Limits& limits, const MemoryBudget& budget,
      absl::Time now);

  // Stands for a message on `channel` that the API cannot carry: those who
  // would have got it get a Gap.
  static std::shared_ptr<const Batch> Undeliverable(absl::string_view channel);

  // The answer to the publisher, from the receivers of each run.
  v1::PublishResponse ResponseWith(std::span<const uint32_t> receivers) const;

  bool undeliverable() const { return undeliverable_; }
  const std::vector<Run>& runs() const { return runs_; }
  size_t message_count() const { return message_count_; }
  bool single_channel() const { return single_channel_; }
  // Holds the bytes that the runs point into.
  const grpc::Slice& bytes() const { return bytes_; }
  absl::string_view excluded_subscriber() const { return excluded_subscriber_; }
  absl::Time published_at() const { return published_at_; }

 private:
  // Splits `bytes_` into runs. False if they hold anything but known fields in
  // their usual order, as every Protobuf library writes them.
  absl::StatusOr<bool> Scan(const Limits& limits);

  grpc::Slice bytes_;
  std::vector<Run> runs_;
  size_t message_count_ = 0;
  bool single_channel_ = false;
  bool undeliverable_ = false;
  absl::string_view excluded_subscriber_;
  absl::Time published_at_;
  Charge charge_;
};

}  // namespace pubhub::hub

#endif  // PUBHUB_SERVER_HUB_BATCH_H_
