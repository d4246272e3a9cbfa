#include "server/api/info.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/escaping.h"
#include "common/status_macros.h"
#include "server/base/checks.h"
#include "server/base/errors.h"
#include "server/hub/routing/channel_listing.h"
#include "server/hub/routing/pattern_count.h"

namespace pubhub::api {
namespace {

constexpr uint32_t kDefaultPageSize = 1000;

// Runs `answer` with an up-to-date router, or fails the call.
template <typename Answer>
absl::Status Inspect(const Backend& backend, cq::UnaryCall& call,
                     Answer answer) {
  backend.broker.Inspect(
      call.executor(), [&call, answer = std::move(answer)](
                           absl::StatusOr<hub::Router*> router) mutable {
        router.ok() ? answer(**router) : call.Fail(router.status());
      });
  return absl::OkStatus();
}

v1::PubSubInfoResponse ResponseWith(hub::ChannelPage page) {
  v1::PubSubInfoResponse response;
  v1::ChannelsResult& result = *response.mutable_channels();
  if (page.more) {
    result.set_next_page_token(absl::WebSafeBase64Escape(page.names.back()));
  }
  for (std::string& name : page.names) result.add_names(std::move(name));
  return response;
}

absl::Status Channels(const Backend& backend, const Caller& caller,
                      cq::UnaryCall& call, const v1::ChannelsQuery& request) {
  hub::ChannelQuery query;
  query.pattern = request.pattern();
  query.visible = [caller](absl::string_view name) {
    return caller->subscribe.Allows(name);
  };
  query.page_size =
      request.page_size() == 0 ? kDefaultPageSize : request.page_size();
  if (!query.pattern.empty()) {
    RETURN_IF_ERROR(CheckName("pattern", query.pattern, backend.limits));
  }
  if (!request.page_token().empty() &&
      !(absl::WebSafeBase64Unescape(request.page_token(), &query.after) &&
        CheckName("channel", query.after, backend.limits).ok())) {
    return Error(reason::kBadRequest,
                 "the page_token is not one that this service gave");
  }
  return Inspect(
      backend, call,
      [&backend, &call, query = std::move(query)](hub::Router& router) {
        const absl::Status room = call.Hold(std::min(
            query.page_size * backend.limits.name_bytes, hub::kMaxPageBytes));
        if (!room.ok()) return call.Fail(room);
        hub::ListChannels(call.executor(), router, query,
                          [&call](absl::StatusOr<hub::ChannelPage> page) {
                            call.Reply(ResponseWith(*std::move(page)));
                          });
      });
}

absl::Status NumSub(const Backend& backend, const Caller& caller,
                    cq::UnaryCall& call, const v1::NumSubQuery& query) {
  constexpr size_t kBytesPerCount = 12;
  size_t response_bytes = 0;
  for (const std::string& channel : query.channels()) {
    RETURN_IF_ERROR(CheckName("channel", channel, backend.limits));
    response_bytes += channel.size() + kBytesPerCount;
  }
  if (response_bytes > kMaxResponseBytes - kBytesPerCount) {
    return Error(reason::kResponseTooLarge, "the answer could pass the ",
                 kMaxResponseBytes,
                 " bytes that gRPC clients accept; ask for fewer channels");
  }
  return Inspect(backend, call, [&call, caller, query](hub::Router& router) {
    v1::PubSubInfoResponse response;
    v1::NumSubResult& result = *response.mutable_num_sub();
    for (const std::string& channel : query.channels()) {
      v1::ChannelCount& count = *result.add_counts();
      count.set_channel(channel);
      if (caller->subscribe.Allows(channel)) {
        count.set_subscribers(router.CountSubscriptions(channel));
      }
    }
    call.Reply(response);
  });
}

absl::Status NumPat(const Backend& backend, const Caller& caller,
                    cq::UnaryCall& call) {
  return Inspect(backend, call, [&call, caller](hub::Router& router) {
    const auto reply =
        [&call](const absl::StatusOr<hub::Router::PatternCounts>& counts) {
          v1::PubSubInfoResponse response;
          response.mutable_num_pat()->set_patterns(counts->patterns);
          response.mutable_num_pat()->set_subscriptions(counts->subscriptions);
          call.Reply(response);
        };
    if (caller->subscribe.AllowsAllFrom("")) {
      return reply(router.CountPatterns());
    }
    const auto visible = [caller](const hub::Glob& pattern) {
      return MaySubscribe(caller, pattern);
    };
    hub::CountPatterns(call.executor(), router, visible, reply);
  });
}

absl::Status Stats(const Backend& backend, const Caller& caller,
                   cq::UnaryCall& call) {
  RETURN_IF_ERROR(MaySubscribe(caller, hub::kPattern, "*"));
  v1::PubSubInfoResponse response;
  *response.mutable_stats() = backend.stats();
  call.Reply(response);
  return absl::OkStatus();
}

}  // namespace

absl::Status PubSubInfo(const Backend& backend, const Caller& caller,
                        cq::UnaryCall& call,
                        const v1::PubSubInfoRequest& request) {
  if (request.has_channels()) {
    return Channels(backend, caller, call, request.channels());
  }
  if (request.has_num_sub()) {
    return NumSub(backend, caller, call, request.num_sub());
  }
  if (request.has_num_pat()) return NumPat(backend, caller, call);
  if (request.has_stats()) return Stats(backend, caller, call);
  return Error(reason::kBadRequest,
               "set one of channels, num_sub, num_pat and stats");
}

}  // namespace pubhub::api
