#include "server/pipe/payloads.h"

#include <utility>

namespace pubhub::pipe {

void Payloads::Builder::Add(absl::string_view payload) {
  buffer_.AppendField(kTag, payload);
  ++count_;
  bytes_ += payload.size();
}

Payloads Payloads::Builder::Build() && {
  // A store charges for the size, so the room must not be much more.
  if (buffer_.room() > buffer_.size() / 4 + 128) {
    const Buffer roomy = std::exchange(buffer_, Buffer());
    buffer_.Append(roomy.view());
  }
  Payloads payloads;
  payloads.encoded_ = std::move(buffer_).Freeze();
  payloads.count_ = count_;
  payloads.bytes_ = bytes_;
  return payloads;
}

Payloads Payloads::TakeFront(uint64_t count, uint64_t max_weight) {
  if (count >= count_ && max_weight >= weight()) {
    return std::exchange(*this, {});
  }
  Payloads front;
  absl::string_view rest = View(encoded_);
  while (!rest.empty() && front.count_ < count && front.weight() < max_weight) {
    front.bytes_ += wire::TakeKnown(kTag, rest).size();
    ++front.count_;
  }
  const size_t split = encoded_.size() - rest.size();
  front.encoded_ = encoded_.sub(0, split);
  encoded_ = encoded_.sub(split, encoded_.size());
  count_ -= front.count_;
  bytes_ -= front.bytes_;
  return front;
}

}  // namespace pubhub::pipe
