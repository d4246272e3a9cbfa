#include "server/cq/unread_answers.h"

namespace pubhub::cq {

UnreadAnswers::Ticket UnreadAnswers::Add(grpc::ServerContext& call,
                                         size_t bytes) {
  while (!waiting_.empty() && waiting_bytes_ + bytes > max_bytes_) {
    Answer& oldest = waiting_.front();
    waiting_bytes_ -= oldest.bytes;
    oldest.cancelled = true;
    oldest.call->TryCancel();
    cancelled_.splice(cancelled_.end(), waiting_, waiting_.begin());
  }
  waiting_bytes_ += bytes;
  return waiting_.insert(waiting_.end(), {&call, bytes});
}

void UnreadAnswers::Remove(Ticket ticket) {
  if (ticket->cancelled) {
    cancelled_.erase(ticket);
  } else {
    waiting_bytes_ -= ticket->bytes;
    waiting_.erase(ticket);
  }
}

}  // namespace pubhub::cq
