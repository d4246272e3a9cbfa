#ifndef PUBHUB_SERVER_API_SERVER_STREAM_H_
#define PUBHUB_SERVER_API_SERVER_STREAM_H_

#include "common/metadata.h"
#include "server/api/guarded_stream.h"
#include "server/api/request.h"
#include "server/base/errors.h"

namespace pubhub::api {

// A call with one request and a stream of responses. Its worker's thread only.
template <typename Request>
class ServerStream : public GuardedStream {
 public:
  using GuardedStream::GuardedStream;

 protected:
  // A failure finishes the call.
  virtual absl::Status Serve(const Request& request) = 0;

 private:
  absl::Status OnRequest(grpc::ByteBuffer& bytes) final {
    context_.AddInitialMetadata(
        kHeartbeatHeader,
        absl::StrCat(absl::ToInt64Milliseconds(backend_.heartbeat)));
    ASSIGN_OR_RETURN(const Request request, Parse<Request>(backend_, bytes));
    return Serve(request);
  }

  absl::Status OnRequestsEnd() final {
    return Error(reason::kBadRequest, "the call has no request");
  }
};

}  // namespace pubhub::api

#endif  // PUBHUB_SERVER_API_SERVER_STREAM_H_
