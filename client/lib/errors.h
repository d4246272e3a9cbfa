#ifndef PUBHUB_CLIENT_LIB_ERRORS_H_
#define PUBHUB_CLIENT_LIB_ERRORS_H_

#include <string_view>

#include "absl/status/status.h"

namespace pubhub::internal {

// What failures mean. Any thread may call.

// Whether the same call may well succeed a little later.
bool IsTransient(const absl::Status& status);

// Whether the server refused for want of room, and changed nothing.
bool IsServerFull(const absl::Status& status);

// Either of those.
bool MayPass(const absl::Status& status);

// `status` with more words after its own, and the same reason.
absl::Status Annotate(const absl::Status& status, absl::StatusCode code,
                      std::string_view more);

}  // namespace pubhub::internal

#endif  // PUBHUB_CLIENT_LIB_ERRORS_H_
