#ifndef PUBHUB_SERVER_PIPE_PAYLOADS_H_
#define PUBHUB_SERVER_PIPE_PAYLOADS_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "common/wire.h"
#include "grpcpp/support/slice.h"
#include "server/base/buffer.h"

namespace pubhub::pipe {

// Consecutive payloads, encoded as the `payloads` of a PipeReceiveResponse, so
// that they are stored and written without being parsed. One thread at a time;
// copies share the bytes.
class Payloads {
 public:
  class Builder {
   public:
    explicit Builder(size_t encoded_bytes) { buffer_.Reserve(encoded_bytes); }
    void Add(absl::string_view payload);
    Payloads Build() &&;

   private:
    Buffer buffer_;
    uint64_t count_ = 0;
    uint64_t bytes_ = 0;
  };

  // What each message weighs beyond its bytes, against --max-pipe.
  static constexpr uint64_t kOverhead = 16;

  uint64_t count() const { return count_; }
  uint64_t bytes() const { return bytes_; }
  uint64_t weight() const { return bytes_ + count_ * kOverhead; }
  const grpc::Slice& encoded() const { return encoded_; }

  // Removes and returns the first `count`, or fewer once they have
  // `max_weight`.
  Payloads TakeFront(uint64_t count, uint64_t max_weight = UINT64_MAX);

  template <typename Visit>
  void ForEach(Visit visit) const {
    for (absl::string_view rest = View(encoded_); !rest.empty();) {
      visit(wire::TakeKnown(kTag, rest));
    }
  }

 private:
  static constexpr char kTag = wire::Tag(1);

  grpc::Slice encoded_;
  uint64_t count_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace pubhub::pipe

#endif  // PUBHUB_SERVER_PIPE_PAYLOADS_H_
