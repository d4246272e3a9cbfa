#ifndef PUBHUB_COMMON_METADATA_H_
#define PUBHUB_COMMON_METADATA_H_

namespace pubhub {

// The cause of a failure. docs/errors.md lists them all.
inline constexpr char kReasonTrailer[] = "pubhub-reason";

// So that a client knows how much silence means a dead stream.
inline constexpr char kHeartbeatHeader[] = "pubhub-heartbeat-ms";

}  // namespace pubhub

#endif  // PUBHUB_COMMON_METADATA_H_
