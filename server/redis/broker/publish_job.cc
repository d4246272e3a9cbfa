#include "server/redis/broker/publish_job.h"

#include <algorithm>
#include <utility>

#include "common/publication.h"
#include "server/base/errors.h"
#include "server/hub/subscriber_id.h"

namespace pubhub::redis {
namespace {

constexpr size_t kPartBytes = 256 * kKiB;
constexpr size_t kCommandOverhead = 40;
constexpr size_t kMaxWaitingBytes = 64 * kMiB;

size_t EncodedSize(const hub::Run& run) {
  return run.entries.size() + run.count * kCommandOverhead;
}

}  // namespace

PublishJob::PublishJob(Link& link, bool cluster,
                       std::shared_ptr<const hub::Batch> batch, Charge charge,
                       hub::Succession succession,
                       Callback<v1::PublishResponse> done)
    : link_(link),
      batch_(std::move(batch)),
      charge_(std::move(charge)),
      succession_(std::move(succession)),
      done_(std::move(done)),
      receivers_(batch_->runs().size()),
      excluded_(receivers_.size()) {
  std::span<const hub::Run> rest = batch_->runs();
  do {
    size_t count = 0;
    size_t bytes = 0;
    while (count < rest.size() && bytes < kPartBytes) {
      bytes += EncodedSize(rest[count++]);
    }
    Part& part = parts_.emplace_back(Part{rest.first(count)});
    part.commands.Reserve(bytes);
    Encode(part, cluster);
    charge_.Set(charge_.bytes() + bytes);
    rest = rest.subspan(count);
  } while (!rest.empty());
}

// A transaction keeps other publishers out from between the two notes to the
// holder of an excluded stream. On a cluster it also keeps a node that has lost
// the slot from publishing, since it would refuse the note but not the
// messages.
void PublishJob::Encode(Part& part, bool cluster) const {
  const absl::string_view excluded = batch_->excluded_subscriber();
  const std::optional<hub::StreamAddress> holder = hub::AddressOf(excluded);
  const bool atomic = cluster || holder.has_value();
  if (atomic) {
    part.commands.Add({"MULTI"});
    Note begin;
    if (holder.has_value()) begin.set_exclude(std::string(excluded));
    link_.bus().AddNote(
        holder.has_value() ? holder->replica : link_.bus().replica(), begin,
        part.commands);
  }
  for (const hub::Run& run : part.runs) {
    for (absl::string_view entries = run.entries; !entries.empty();) {
      absl::string_view body = wire::TakeKnown(wire::kMessageTag, entries);
      wire::Take(wire::kChannelTag, body);
      part.commands.Add(
          {"PUBLISH", run.channel, wire::TakeKnown(wire::kPayloadTag, body)});
    }
  }
  if (holder.has_value()) {
    Note end;
    end.set_errand(part.errand = link_.errands().NewId());
    end.mutable_copies()->set_subscriber_id(std::string(excluded));
    for (const hub::Run& run : part.runs) {
      end.mutable_copies()->add_channels(std::string(run.channel));
    }
    link_.bus().AddNote(holder->replica, std::move(end), part.commands);
  }
  if (atomic) part.commands.Add({"EXEC"});
}

void PublishJob::Start() {
  steps_left_ = 1;
  const absl::Status status = MayStart();
  if (status.ok()) {
    for (Part& part : parts_) Ship(part, &part == &parts_.back());
  }
  OnStep(status);
}

absl::Status PublishJob::MayStart() const {
  if (succession_.broken != nullptr && *succession_.broken) {
    return Error(reason::kBackplaneDown,
                 "an earlier batch of the stream has failed");
  }
  if (link_.bus().waiting_bytes() > kMaxWaitingBytes) {
    return Error(reason::kBackplaneDown,
                 "Redis cannot keep up with what is published");
  }
  return link_.status();
}

void PublishJob::Ship(Part& part, bool last) {
  const std::shared_ptr<PublishJob> self = shared_from_this();
  Shipment shipment = {.commands = std::move(part.commands)};
  shipment.on_written = [self, last] {
    self->written_ = true;
    if (last && self->succession_.on_ordered) self->succession_.on_ordered();
  };
  ++steps_left_;
  shipment.on_echo = [self, &part](const absl::Status& status) {
    if (status.ok()) self->Count(part);
    self->OnStep(status);
  };
  if (shipment.commands.count() > 0) {
    ++steps_left_;
    shipment.on_reply = [self, &part](const absl::Status& status,
                                      const Reply& reply) {
      // The last number is how many replicas heard the question.
      if (reply.number(reply.size() - 1) == 0) {
        self->link_.errands().Finish(part.errand, Errands::Numbers());
      }
      self->OnStep(status);
    };
  }
  if (part.errand != 0) {
    ++steps_left_;
    link_.errands().Await(
        part.errand,
        [self, &part](const absl::StatusOr<Errands::Numbers>& copies) {
          if (copies.ok() && copies->size() == part.runs.size()) {
            std::ranges::copy(*copies,
                              self->excluded_.data() + self->IndexOf(part));
          }
          // Without an answer, only the counts are off.
          self->OnStep(absl::OkStatus());
        });
  }
  link_.bus().Ship(std::move(shipment));
}

void PublishJob::Count(const Part& part) {
  const auto receivers = std::span(receivers_).subspan(IndexOf(part));
  for (size_t next = 0; next < part.runs.size();) {
    next = link_.census().router().RouteSome(
        part.runs, next, receivers, [](int, const std::vector<hub::Route>&) {});
  }
}

void PublishJob::OnStep(const absl::Status& status) {
  status_.Update(status);
  if (!status.ok() && succession_.broken != nullptr) {
    *succession_.broken = true;
  }
  if (--steps_left_ == 0) Finish();
}

void PublishJob::Finish() {
  if (!status_.ok()) {
    return done_(written_ ? OutcomeUnknown(status_) : NotSent(status_));
  }
  for (size_t run = 0; run < receivers_.size(); ++run) {
    receivers_[run] -= std::min(receivers_[run], excluded_[run]);
  }
  done_(batch_->ResponseWith(receivers_));
}

}  // namespace pubhub::redis
