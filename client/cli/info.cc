#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/commands.h"
#include "client/cli/console.h"
#include "common/status_macros.h"

namespace pubhub::cli {

absl::Status PrintChannels(const Client& client, const std::string& pattern) {
  ASSIGN_OR_RETURN(const auto channels, client.Channels(pattern));
  std::string output;
  for (const std::string& channel : channels) {
    AppendText(channel, output);
    output += '\n';
  }
  return WriteOutput(output);
}

absl::Status PrintNumSub(const Client& client,
                         const std::vector<std::string>& channels) {
  ASSIGN_OR_RETURN(const auto counts, client.NumSub(channels));
  std::string output;
  for (size_t i = 0; i < std::min(channels.size(), counts.size()); ++i) {
    AppendText(channels[i], output);
    absl::StrAppend(&output, " ", counts[i], "\n");
  }
  return WriteOutput(output);
}

absl::Status PrintNumPat(const Client& client) {
  ASSIGN_OR_RETURN(const PatternCounts counts, client.NumPat());
  return WriteOutput(absl::StrCat(counts.patterns, "\n"));
}

absl::Status PrintPipeInfo(const Client& client, const PipeName& pipe) {
  ASSIGN_OR_RETURN(const PipeInfo info, client.InspectPipe(pipe));
  return WriteOutput(absl::StrFormat(
      "messages: %d\nbytes: %d\nclosed: %s\nreceiver: %s\nexpires in: %s\n",
      info.messages, info.bytes, info.closed ? "yes" : "no",
      info.has_receiver ? "yes" : "no",
      absl::FormatDuration(
          absl::Trunc(info.expires_in, absl::Milliseconds(100)))));
}

}  // namespace pubhub::cli
