#include "server/hub/routing/channel_listing.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "absl/container/btree_set.h"
#include "absl/strings/match.h"
#include "server/hub/routing/glob.h"

namespace pubhub::hub {
namespace {

constexpr size_t kNameBytesPerStep = 128 * kKiB;

constexpr size_t kBytesPerName = 8;

// Goes through the shards one after another, keeping the smallest names so far.
class Listing : public std::enable_shared_from_this<Listing> {
 public:
  Listing(Executor& caller, Router& router, ChannelQuery query,
          Callback<ChannelPage> done)
      : caller_(caller),
        router_(router),
        query_(std::move(query)),
        glob_(query_.pattern.empty() ? "*" : query_.pattern),
        prefix_(glob_.Prefix()),
        first_(std::max(prefix_, query_.after + '\0')),
        cursor_(first_),
        done_(std::move(done)) {}

  void Step() {
    size_t work = 0;
    while (shard_ < Router::kShards) {
      std::optional<std::string> paused_at;
      router_.ScanChannels(shard_, cursor_, [&](absl::string_view name) {
        if (work >= kNameBytesPerStep) {
          paused_at = std::string(name);
          return false;
        }
        // A name costs some to reach, and more the longer it and the pattern
        // are.
        work += 64 + name.size() * (1 + query_.pattern.size() / 16);
        return Consider(name);
      });
      cursor_ = paused_at.value_or(first_);
      if (paused_at.has_value()) {
        return caller_.Yield([self = shared_from_this()] { self->Step(); });
      }
      ++shard_;
    }
    done_(ChannelPage{{page_.begin(), page_.end()},
                      next_page_starts_.has_value()});
  }

 private:
  // Returns whether later names of the same shard can still matter.
  bool Consider(absl::string_view name) {
    if (!absl::StartsWith(name, prefix_)) return false;
    if (next_page_starts_.has_value() && name >= *next_page_starts_) {
      return false;
    }
    if (!glob_.Matches(name) || !query_.visible(name)) return true;
    page_.emplace(name);
    page_bytes_ += name.size() + kBytesPerName;
    while (page_.size() > query_.page_size || page_bytes_ > kMaxPageBytes) {
      next_page_starts_ =
          std::move(page_.extract(std::prev(page_.end())).value());
      page_bytes_ -= next_page_starts_->size() + kBytesPerName;
    }
    return true;
  }

  Executor& caller_;
  Router& router_;
  const ChannelQuery query_;
  const Glob glob_;
  const std::string prefix_;
  const std::string first_;  // No smaller name can be on the page.

  size_t shard_ = 0;
  std::string cursor_;
  absl::btree_set<std::string> page_;
  size_t page_bytes_ = 0;
  std::optional<std::string> next_page_starts_;
  Callback<ChannelPage> done_;
};

}  // namespace

void ListChannels(Executor& caller, Router& router, ChannelQuery query,
                  Callback<ChannelPage> done) {
  std::make_shared<Listing>(caller, router, std::move(query), std::move(done))
      ->Step();
}

}  // namespace pubhub::hub
