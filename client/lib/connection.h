#ifndef PUBHUB_CLIENT_LIB_CONNECTION_H_
#define PUBHUB_CLIENT_LIB_CONNECTION_H_

#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "google/protobuf/message_lite.h"
#include "grpcpp/channel.h"
#include "grpcpp/client_context.h"
#include "grpcpp/security/credentials.h"
#include "grpcpp/support/byte_buffer.h"
#include "pubhub/client.h"

namespace pubhub::internal {

using Proto = google::protobuf::MessageLite;

// The gRPC channel behind a Client, and the conventions of every call on it.
// Any thread may call.
class Connection {
 public:
  static absl::StatusOr<std::shared_ptr<Connection>> Create(
      ClientOptions options);

  const ClientOptions& options() const { return options_; }
  std::shared_ptr<grpc::Channel> channel();

  // One attempt at a unary call. `method` is its path.
  absl::Status Call(const std::string& method, const grpc::ByteBuffer& request,
                    Proto* response);
  absl::Status Call(const std::string& method, const Proto& request,
                    Proto* response);

  void Authorize(grpc::ClientContext& context) const;

  // The outcome of a call, with its reason attached. After a transient failure,
  // later calls get a new channel, since that one may be dead or lead to a
  // replica that is draining.
  absl::Status Conclude(const grpc::Status& status,
                        const grpc::ClientContext& context,
                        const std::shared_ptr<grpc::Channel>& channel);

 private:
  Connection(ClientOptions options,
             std::shared_ptr<grpc::ChannelCredentials> credentials)
      : options_(std::move(options)), credentials_(std::move(credentials)) {}

  const ClientOptions options_;
  const std::shared_ptr<grpc::ChannelCredentials> credentials_;

  std::mutex mutex_;
  std::shared_ptr<grpc::Channel> channel_;
};

// The paths of methods.
std::string PubSubMethod(std::string_view name);
std::string PipeMethod(std::string_view name);

}  // namespace pubhub::internal

#endif  // PUBHUB_CLIENT_LIB_CONNECTION_H_
