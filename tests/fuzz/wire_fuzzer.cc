// The scanning of batches against Protobuf's parser, and the reading of Redis's
// replies whole against byte by byte.

#include <cstdint>
#include <cstdlib>
#include <string>

#include "absl/strings/str_cat.h"
#include "google/protobuf/stubs/logging.h"
#include "server/hub/batch.h"
#include "server/hub/subscriber_id.h"
#include "server/redis/io/resp.h"

namespace pubhub {
namespace {

void CheckBatch(const std::string& bytes) {
  const google::protobuf::LogSilencer quiet;
  static const MemoryBudget budget(kMiB);
  const auto batch = hub::Batch::Parse(grpc::Slice(bytes), Limits(), budget,
                                       absl::UnixEpoch());
  v1::PublishRequest request;
  bool valid =
      request.ParseFromString(bytes) &&
      request.exclude_subscriber_id().size() <= hub::kMaxSubscriberIdBytes;
  for (const v1::Publication& message : request.messages()) {
    valid &= !message.channel().empty();
  }
  if (!batch.ok()) {
    if (valid) std::abort();
    return;
  }
  // What subscribers get must parse, and be just what was sent.
  std::string entries;
  for (const hub::Run& run : (*batch)->runs()) {
    absl::StrAppend(&entries, run.entries);
  }
  v1::Event event;
  if (!event.ParseFromString(entries) ||
      event.notice_case() != v1::Event::NOTICE_NOT_SET) {
    std::abort();
  }
  if (!valid) return;  // An excluded id that is not UTF-8 just excludes nobody.
  request.DiscardUnknownFields();
  request.clear_exclude_subscriber_id();
  if (event.SerializeAsString() != request.SerializeAsString()) std::abort();
}

std::string RepliesIn(absl::string_view bytes, size_t piece) {
  redis::ReplyReader reader;
  std::string seen;
  const auto note = [&](const redis::Reply& reply) {
    for (size_t i = 0; i < reply.size(); ++i) {
      absl::StrAppend(&seen, reply.text(i), reply.number(i), ",");
    }
  };
  for (size_t at = 0;
       at < bytes.size() && reader.Feed(bytes.substr(at, piece), note);) {
    at += piece;
  }
  return seen;
}

}  // namespace
}  // namespace pubhub

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string bytes(data, data + size);
  pubhub::CheckBatch(bytes);
  if (pubhub::RepliesIn(bytes, 1) != pubhub::RepliesIn(bytes, size)) {
    std::abort();
  }
  return 0;
}
