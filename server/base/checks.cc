#include "server/base/checks.h"

#include "server/base/errors.h"
#include "utf8/core.h"

namespace pubhub {

absl::Status CheckAnyName(absl::string_view what, absl::string_view name,
                          const Limits& limits) {
  if (name.empty()) return Error(reason::kBadName, "the ", what, " is empty");
  if (name.size() > limits.name_bytes) {
    return Error(reason::kNameTooLong, "the ", what, " ", Quoted(name), " has ",
                 name.size(), " bytes; the limit is ", limits.name_bytes,
                 " (--max-name)");
  }
  if (!utf8::is_valid(name.begin(), name.end())) {
    return Error(reason::kBadName, "the ", what, " ", Quoted(name),
                 " is not UTF-8");
  }
  return absl::OkStatus();
}

absl::Status PayloadTooLarge(size_t bytes, const Limits& limits) {
  return Error(reason::kPayloadTooLarge, "a payload has ", bytes,
               " bytes; the limit is ", limits.payload_bytes,
               " (--max-payload)");
}

}  // namespace pubhub
