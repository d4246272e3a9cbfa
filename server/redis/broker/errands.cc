#include "server/redis/broker/errands.h"

#include <utility>

#include "server/base/errors.h"

namespace pubhub::redis {
namespace {

constexpr uint64_t kAnswerTicks = 6 * kTicksPerSecond;

Answer ToAnswer(const absl::StatusOr<Errands::Numbers>& result) {
  Answer answer;
  if (result.ok()) {
    answer.mutable_numbers()->Add(result->begin(), result->end());
  }
  answer.set_code(result.status().raw_code());
  answer.set_reason(ReasonOf(result.status()));
  answer.set_message(std::string(result.status().message()));
  return answer;
}

absl::StatusOr<Errands::Numbers> FromAnswer(const Answer& answer) {
  if (answer.code() == 0) {
    return Errands::Numbers(answer.numbers().begin(), answer.numbers().end());
  }
  return MakeError(
      {answer.reason(), static_cast<absl::StatusCode>(answer.code())},
      answer.message());
}

}  // namespace

void Errands::Await(uint64_t errand, Callback<Numbers> done) {
  awaited_.emplace(errand, Awaited{ticks_ + kAnswerTicks, std::move(done)});
}

void Errands::Finish(uint64_t errand, absl::StatusOr<Numbers> result) {
  if (auto awaited = awaited_.extract(errand)) {
    awaited.mapped().done(std::move(result));
  }
}

void Errands::OnNote(const Note& note) {
  if (note.has_answer()) {
    return Finish(note.errand(), FromAnswer(note.answer()));
  }
  auto answer = [this, to = note.sender(), errand = note.errand()](
                    const absl::StatusOr<Numbers>& result) {
    Note reply;
    reply.set_errand(errand);
    *reply.mutable_answer() = ToAnswer(result);
    bus_.Tell(to, std::move(reply));
  };
  note.has_change() ? ChangeStream(note.change(), answer)
                    : CountCopies(note.copies(), answer);
}

void Errands::Tick() {
  ++ticks_;
  while (!awaited_.empty() && awaited_.begin()->second.due < ticks_) {
    Finish(awaited_.begin()->first,
           Error(reason::kOutcomeUnknown,
                 "the replica that holds the stream does not answer"));
  }
}

StreamChange Errands::ToNote(const std::string& subscriber_id,
                             const hub::Change& change) {
  const auto& [channels, patterns] = change.names;
  StreamChange note;
  note.set_subscriber_id(subscriber_id);
  note.set_remove(change.action == hub::Change::kRemove);
  note.mutable_channels()->Add(channels.begin(), channels.end());
  note.mutable_patterns()->Add(patterns.begin(), patterns.end());
  note.set_all_channels(change.all[hub::kChannel]);
  note.set_all_patterns(change.all[hub::kPattern]);
  return note;
}

void Errands::ChangeStream(const StreamChange& note, Callback<Numbers> done) {
  hub::Change change = {
      .action = note.remove() ? hub::Change::kRemove : hub::Change::kAdd,
      .all = {note.all_channels(), note.all_patterns()}};
  change.names[hub::kChannel] = {note.channels().begin(),
                                 note.channels().end()};
  change.names[hub::kPattern] = {note.patterns().begin(),
                                 note.patterns().end()};
  hub_.ChangeStream(
      loop_, note.subscriber_id(), std::move(change),
      [done = std::move(done)](const absl::StatusOr<uint32_t>& count) mutable {
        count.ok() ? done(Numbers{*count}) : done(count.status());
      });
}

void Errands::CountCopies(const CopiesQuestion& question,
                          Callback<Numbers> done) {
  hub::Station* station = hub_.StationOf(question.subscriber_id());
  if (station == nullptr) return done(Numbers());
  station->executor().Post(
      [station, question, done = ReturnTo(loop_, std::move(done))]() mutable {
        const std::vector<std::string> channels(question.channels().begin(),
                                                question.channels().end());
        done(station->CountCopies(question.subscriber_id(), channels));
      });
}

}  // namespace pubhub::redis
