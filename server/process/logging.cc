#include "server/process/logging.h"

#include <memory>
#include <string>
#include <utility>

#include "absl/strings/escaping.h"
#include "google/protobuf/stubs/common.h"
#include "google/protobuf/util/json_util.h"
#include "google/protobuf/wrappers.pb.h"
#include "grpc/support/log.h"
#include "spdlog/pattern_formatter.h"
#include "spdlog/sinks/stdout_sinks.h"
#include "spdlog/spdlog.h"

namespace pubhub {
namespace {

// Writes the message as a JSON string.
class JsonMessage final : public spdlog::custom_flag_formatter {
 public:
  void format(const spdlog::details::log_msg& entry, const std::tm& /*time*/,
              spdlog::memory_buf_t& line) override {
    google::protobuf::StringValue message;
    message.set_value(entry.payload.data(), entry.payload.size());
    std::string json;
    if (!google::protobuf::util::MessageToJsonString(message, &json).ok()) {
      json = R"("a message that is not UTF-8")";
    }
    line.append(json.data(), json.data() + json.size());
  }

  std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<JsonMessage>();
  }
};

// Later gRPC and Protobuf log through Abseil, and have no such hooks.
void CaptureLibraryLogs() {
#if GOOGLE_PROTOBUF_VERSION < 4022000
  // It would log each request with bad UTF-8, which the caller is told of.
  google::protobuf::SetLogHandler(nullptr);
  gpr_set_log_function([](gpr_log_func_args* entry) {
    spdlog::log(entry->severity == GPR_LOG_SEVERITY_ERROR ? spdlog::level::warn
                                                          : spdlog::level::info,
                "grpc: {}", absl::CHexEscape(entry->message));
  });
#endif
}

}  // namespace

void SetUpLogging(const Options& options) {
  auto formatter = std::make_unique<spdlog::pattern_formatter>(
      spdlog::pattern_time_type::utc);
  formatter->add_flag<JsonMessage>('j').set_pattern(
      options.log_format == "json"
          ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%j})"
          : "%Y-%m-%dT%H:%M:%S.%eZ %l %v");
  spdlog::set_default_logger(spdlog::stderr_logger_mt("pubhubd"));
  spdlog::set_formatter(std::move(formatter));
  spdlog::set_level(spdlog::level::from_str(options.log_level));
  CaptureLibraryLogs();
}

}  // namespace pubhub
