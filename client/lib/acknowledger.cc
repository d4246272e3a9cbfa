#include "client/lib/acknowledger.h"

#include <chrono>
#include <utility>

#include "client/lib/errors.h"

namespace pubhub::internal {
namespace {

constexpr std::chrono::milliseconds kRepeatInterval(250);

}  // namespace

Acknowledger::Acknowledger(std::shared_ptr<Connection> connection,
                           v1::PipeRef pipe)
    : connection_(std::move(connection)),
      pipe_(std::move(pipe)),
      thread_([this] { Run(); }) {}

Acknowledger::~Acknowledger() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  changed_.notify_one();
  lock.unlock();
  thread_.join();
}

void Acknowledger::Hold(const v1::Position& position, uint64_t count) {
  const std::lock_guard lock(mutex_);
  held_ = position;
  remaining_ = count;
}

void Acknowledger::Handle(uint64_t remaining) {
  const std::lock_guard lock(mutex_);
  if (remaining == remaining_) return;
  remaining_ = remaining;
  unsent_ = true;
  if (remaining == 0) {
    urgent_ = true;
    changed_.notify_one();
  }
}

absl::Status Acknowledger::Flush() {
  const std::lock_guard one_at_a_time(call_mutex_);
  v1::PipeAckRequest request;
  *request.mutable_pipe() = pipe_;
  std::unique_lock lock(mutex_);
  if (!std::exchange(unsent_, false) && remaining_ == 0) {
    return absl::OkStatus();
  }
  *request.mutable_position() = held_;
  request.mutable_position()->set_sequence(held_.sequence() - remaining_);
  lock.unlock();
  absl::Status status =
      connection_->Call(PipeMethod("PipeAck"), request, nullptr);
  lock.lock();
  unsent_ |= MayPass(status);
  return status;
}

void Acknowledger::Run() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait_for(lock, kRepeatInterval,
                      [this] { return stopping_ || urgent_; });
    if (stopping_) return;
    urgent_ = false;
    lock.unlock();
    Flush().IgnoreError();  // The stream finds whatever is wrong.
    lock.lock();
  }
}

}  // namespace pubhub::internal
