#include <algorithm>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "absl/random/random.h"
#include "absl/strings/str_format.h"
#include "client/lib/backoff.h"
#include "client/lib/connection.h"
#include "client/lib/encoding.h"
#include "client/lib/errors.h"
#include "client/lib/stop_signal.h"
#include "common/wire.h"
#include "pubhub/pipe.h"

namespace pubhub {

using internal::Backoff;

class PipeSender::Impl {
 public:
  Impl(const Client& client, const PipeName& pipe, PipeSenderOptions options)
      : connection_(client.connection()),
        pipe_(internal::ToProto(pipe)),
        options_(options) {}

  ~Impl() {
    ended_.Raise();
    keep_alive_.join();
  }

  absl::Status Send(std::span<const std::string_view> payloads) {
    std::unique_lock lock(mutex_);
    if (!failure_.ok()) return failure_;
    const grpc::ByteBuffer request = EncodeSend(payloads);
    in_doubt_ = false;
    Backoff full(absl::Milliseconds(1), absl::Milliseconds(100));
    while (true) {
      v1::PipeSendResponse response;
      absl::Status status =
          CallThroughOutages("PipeSend", request, &response, ended_);
      if (status.ok()) Advance(response.position());
      if ((ErrorReason(status) != "PIPE_FULL" &&
           !internal::IsServerFull(status)) ||
          full.elapsed() >= options_.wait_while_full) {
        // The refusal of a repeat says nothing of the first attempt.
        if (in_doubt_) failure_.Update(status);
        return status;
      }
      // Heartbeats go on: a refused send does not restart the TTL.
      lock.unlock();
      const bool aborted = !ended_.Pause(full.NextPause());
      lock.lock();
      if (aborted) {
        return absl::CancelledError("the pipe was closed while it was full");
      }
      if (!failure_.ok()) return failure_;
    }
  }

  absl::Status Close(std::string_view error) {
    if (!error.empty()) ended_.Raise();
    const std::lock_guard lock(mutex_);
    if (closed_) return absl::OkStatus();
    if (!failure_.ok() && error.empty()) return failure_;
    auto request = NewRequest<v1::PipeCloseRequest>();
    request.set_request_id(NewRequestId());
    request.set_error(std::string(error));
    // After an outage that has been waited out in vain, one attempt is enough.
    internal::StopSignal stop;
    if (!failure_.ok()) stop.Raise();
    const grpc::ByteBuffer bytes =
        internal::ToBuffer(request.SerializeAsString());
    Backoff full;
    absl::Status status;
    do {
      status = CallThroughOutages("PipeClose", bytes, nullptr, stop);
    } while (internal::IsServerFull(status) &&
             full.PauseWithin(connection_->options().retry_for, stop));
    closed_ = status.ok();
    if (closed_ || !error.empty()) {
      ended_.Raise();
      failure_.Update(
          absl::FailedPreconditionError("this sender has ended its pipe"));
    }
    return status;
  }

 private:
  template <typename Request>
  Request NewRequest() const {
    Request request;
    if (options_.ttl.has_value()) {
      *request.mutable_ttl() = internal::ToProto(*options_.ttl);
    }
    *request.mutable_pipe() = pipe_;
    request.set_epoch(position_.epoch());
    request.set_sequence(position_.sequence());
    return request;
  }

  std::string NewRequestId() {
    return absl::StrFormat("%016x%016x", absl::Uniform<uint64_t>(random_),
                           absl::Uniform<uint64_t>(random_));
  }

  // In field order, which the server reads fastest.
  grpc::ByteBuffer EncodeSend(std::span<const std::string_view> payloads) {
    auto rest = NewRequest<v1::PipeSendRequest>();
    rest.clear_pipe();
    rest.set_request_id(NewRequestId());
    size_t size = wire::FieldSize(pipe_.ByteSizeLong()) + rest.ByteSizeLong();
    for (const std::string_view payload : payloads) {
      size += wire::FieldSize(payload.size());
    }
    std::string bytes;
    bytes.reserve(size);
    internal::AppendField(v1::PipeSendRequest::kPipeFieldNumber,
                          pipe_.SerializeAsString(), bytes);
    for (const std::string_view payload : payloads) {
      internal::AppendField(v1::PipeSendRequest::kPayloadsFieldNumber, payload,
                            bytes);
    }
    rest.AppendToString(&bytes);
    return internal::ToBuffer(std::move(bytes));
  }

  // The request id makes it safe to repeat a call whose outcome is unknown.
  absl::Status CallThroughOutages(std::string_view method,
                                  const grpc::ByteBuffer& request,
                                  internal::Proto* response,
                                  internal::StopSignal& stop) {
    Backoff outage;
    absl::Status status;
    do {
      status =
          connection_->Call(internal::PipeMethod(method), request, response);
      in_doubt_ |= internal::IsTransient(status);
    } while (internal::IsTransient(status) &&
             outage.PauseWithin(connection_->options().retry_for, stop));
    if (internal::IsTransient(status) || absl::IsDataLoss(status)) {
      failure_ = status;
    }
    return status;
  }

  void Advance(const v1::Position& position) {
    position_ = position;
    last_heard_ = SteadyNow();
  }

  void KeepAlive() {
    const absl::Duration interval =
        options_.ttl.value_or(absl::Seconds(60)) / 6;
    while (ended_.Pause(
        std::clamp(interval, absl::Milliseconds(5), absl::Seconds(10)))) {
      const std::lock_guard lock(mutex_);
      if (!failure_.ok() || ended_.raised()) return;
      if (SteadyNow() - last_heard_ < std::min(interval, absl::Seconds(10))) {
        continue;
      }
      v1::PipeSendResponse response;
      const absl::Status status =
          connection_->Call(internal::PipeMethod("PipeSend"),
                            NewRequest<v1::PipeSendRequest>(), &response);
      if (status.ok()) position_ = response.position();
      // A heartbeat may be the one call that is told.
      if (absl::IsDataLoss(status) || absl::IsFailedPrecondition(status)) {
        failure_ = status;
      }
    }
  }

  const std::shared_ptr<internal::Connection> connection_;
  const v1::PipeRef pipe_;
  const PipeSenderOptions options_;
  internal::StopSignal ended_;

  std::mutex mutex_;  // Held through each call, so that calls keep their order.
  v1::Position position_;
  absl::Time last_heard_ = absl::InfinitePast();
  absl::Status failure_;
  // An attempt at the current send may have been applied.
  bool in_doubt_ = false;
  bool closed_ = false;
  absl::BitGen random_;

  std::thread keep_alive_{[this] { KeepAlive(); }};
};

PipeSender::PipeSender(const Client& client, const PipeName& pipe,
                       PipeSenderOptions options)
    : impl_(std::make_unique<Impl>(client, pipe, options)) {}

PipeSender::~PipeSender() = default;

absl::Status PipeSender::Send(std::string_view payload) {
  return impl_->Send({&payload, 1});
}

absl::Status PipeSender::Send(std::span<const std::string_view> payloads) {
  return impl_->Send(payloads);
}

absl::Status PipeSender::Close() { return impl_->Close(""); }

absl::Status PipeSender::Abort(std::string_view error) {
  return impl_->Close(error.empty() ? "aborted" : error);
}

}  // namespace pubhub
