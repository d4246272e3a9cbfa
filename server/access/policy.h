#ifndef PUBHUB_SERVER_ACCESS_POLICY_H_
#define PUBHUB_SERVER_ACCESS_POLICY_H_

#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "server/access/auth_file.pb.h"
#include "server/access/client.h"

namespace pubhub::access {

// One version of the auth file. Immutable, so any thread may call.
class Policy {
 public:
  // No error repeats a token.
  static absl::StatusOr<Policy> Parse(const std::string& json);

  // Null if nobody has it.
  std::shared_ptr<const Client> FindByToken(absl::string_view token) const;
  std::shared_ptr<const Client> FindByIdentity(
      absl::string_view identity) const;

  bool has_identities() const { return !by_identity_.empty(); }

 private:
  struct Holder {
    std::string digest;
    std::shared_ptr<const Client> client;
  };

  absl::Status Add(const AuthFile::Client& entry);
  absl::Status AddToken(std::string digest,
                        std::shared_ptr<const Client> client);

  // By the digest's first half.
  absl::flat_hash_map<std::string, Holder> by_token_;
  absl::flat_hash_map<std::string, std::shared_ptr<const Client>> by_identity_;
};

}  // namespace pubhub::access

#endif  // PUBHUB_SERVER_ACCESS_POLICY_H_
