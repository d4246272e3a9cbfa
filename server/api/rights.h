#ifndef PUBHUB_SERVER_API_RIGHTS_H_
#define PUBHUB_SERVER_API_RIGHTS_H_

// What a client may do, in the API's terms. Any thread may call.

#include <memory>

#include "absl/status/status.h"
#include "server/access/client.h"
#include "server/hub/batch.h"
#include "server/hub/routing/glob.h"
#include "server/hub/routing/topic.h"

namespace pubhub::api {

using Caller = std::shared_ptr<const access::Client>;

absl::Status MayPublish(const Caller& caller, const hub::Batch& batch);
absl::Status MaySubscribe(const Caller& caller, hub::Kind kind,
                          absl::string_view name);
bool MaySubscribe(const Caller& caller, const hub::Glob& pattern);
absl::Status MayUsePipe(const Caller& caller, absl::string_view key);
// To change a stream or exclude it.
absl::Status MayControl(const Caller& caller, absl::string_view subscriber_id);

}  // namespace pubhub::api

#endif  // PUBHUB_SERVER_API_RIGHTS_H_
