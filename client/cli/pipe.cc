#include <unistd.h>

#include <vector>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "client/cli/commands.h"
#include "client/cli/console.h"
#include "client/cli/interrupt.h"
#include "common/status_macros.h"

namespace pubhub::cli {
namespace {

constexpr size_t kChunkBytes = 256 << 10;

// A line on standard error that rewrites itself, if that is a terminal and the
// transfer lasts long enough to want one.
class Progress {
 public:
  Progress(const char* verb, bool wanted)
      : verb_(verb), wanted_(wanted && isatty(STDERR_FILENO)) {}

  ~Progress() {
    if (shown_at_ != started_) Show("\n");
  }

  void Add(size_t bytes) {
    bytes_ += static_cast<double>(bytes);
    if (wanted_ && absl::Now() - shown_at_ >= absl::Milliseconds(200)) Show("");
  }

 private:
  void Show(const char* end) {
    shown_at_ = absl::Now();
    absl::FPrintF(
        stderr, "\r\x1b[K%s %s, %s/s%s", verb_, FormatBytes(bytes_),
        FormatBytes(bytes_ / absl::ToDoubleSeconds(shown_at_ - started_)), end);
  }

  const char* const verb_;
  const bool wanted_;
  const absl::Time started_ = absl::Now();
  absl::Time shown_at_ = started_;
  double bytes_ = 0;
};

absl::Status SendAll(PipeSender& sender) {
  Progress progress("sent", !isatty(STDIN_FILENO));
  std::vector<char> buffer(kChunkBytes);
  size_t chunk_bytes = kChunkBytes;
  while (true) {
    ASSIGN_OR_RETURN(std::string_view input, ReadInput(buffer));
    if (input.empty()) return absl::OkStatus();
    while (!input.empty()) {
      const std::string_view chunk = input.substr(0, chunk_bytes);
      absl::Status status = sender.Send(chunk);
      // The bytes are a stream, so a server with lower limits just gets smaller
      // chunks.
      if (ErrorReason(status).ends_with("_TOO_LARGE") && chunk.size() > 1) {
        chunk_bytes = chunk.size() / 2;
        continue;
      }
      if (!status.ok()) return status;
      progress.Add(chunk.size());
      input.remove_prefix(chunk.size());
    }
  }
}

}  // namespace

absl::Status SendInput(const Client& client, const PipeName& pipe,
                       const PipeSenderOptions& options) {
  PipeSender sender(client, pipe, options);
  const BeforeInterrupt hook(
      [&] { sender.Abort("interrupted").IgnoreError(); });
  // An empty send opens the pipe, or says now why not, however quiet the input
  // is.
  RETURN_IF_ERROR(sender.Send(std::span<const std::string_view>()));
  if (absl::Status status = SendAll(sender); !status.ok()) {
    sender.Abort(Escaped(std::string(status.message()))).IgnoreError();
    return status;
  }
  // Ctrl-C also ends whatever feeds this process, which looks like a clean end.
  YieldToInterrupt();
  return sender.Close();
}

absl::Status ReceiveToOutput(const Client& client, const PipeName& pipe,
                             const PipeReceiverOptions& options) {
  PipeReceiver receiver(client, pipe, options);
  const BeforeInterrupt hook([&] { receiver.Close(); });
  Progress progress("received", !OutputIsTerminal());
  for (bool first = true;; first = false) {
    ASSIGN_OR_RETURN(const std::optional<std::string> bytes, receiver.Recv());
    if (first && receiver.taken_before() > 0) {
      Say("resuming: an earlier receiver took the start of this pipe");
    }

    if (!bytes.has_value()) return absl::OkStatus();
    RETURN_IF_ERROR(OutputIsTerminal() ? WriteOutput(Escaped(*bytes, "\t\n"))
                                       : WriteOutput(*bytes));
    progress.Add(bytes->size());
  }
}

}  // namespace pubhub::cli
