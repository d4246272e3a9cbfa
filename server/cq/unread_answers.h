#ifndef PUBHUB_SERVER_CQ_UNREAD_ANSWERS_H_
#define PUBHUB_SERVER_CQ_UNREAD_ANSWERS_H_

#include <cstddef>
#include <list>

#include "grpcpp/server_context.h"

namespace pubhub::cq {

// The unary answers that gRPC has yet to write for one worker. Past a limit the
// oldest calls are cancelled, so that a client that does not read costs only
// itself. That worker's thread only.
class UnreadAnswers {
  struct Answer {
    grpc::ServerContext* call;
    size_t bytes;
    bool cancelled = false;
  };

 public:
  using Ticket = std::list<Answer>::iterator;

  explicit UnreadAnswers(size_t max_bytes) : max_bytes_(max_bytes) {}

  // The ticket must be removed before `call` goes.
  Ticket Add(grpc::ServerContext& call, size_t bytes);
  void Remove(Ticket ticket);

 private:
  const size_t max_bytes_;
  std::list<Answer> waiting_;  // Oldest first.
  size_t waiting_bytes_ = 0;
  std::list<Answer> cancelled_;
};

}  // namespace pubhub::cq

#endif  // PUBHUB_SERVER_CQ_UNREAD_ANSWERS_H_
