#include "server/redis/io/loop.h"

#include <pthread.h>

#include <array>
#include <optional>
#include <thread>
#include <utility>

#include "asio/connect.hpp"
#include "asio/io_context.hpp"
#include "asio/ip/tcp.hpp"
#include "asio/post.hpp"
#include "asio/ssl.hpp"
#include "asio/steady_timer.hpp"
#include "asio/write.hpp"
#include "common/status_macros.h"
#include "server/base/limits.h"

namespace pubhub::redis {
namespace {

using asio::ip::tcp;

absl::Status ToStatus(const asio::error_code& error) {
  if (error == asio::error::eof) {
    return absl::UnavailableError("it closed the connection");
  }
  return error ? absl::UnavailableError(error.message()) : absl::OkStatus();
}

class AsioSocket final : public Socket {
 public:
  AsioSocket(asio::io_context& io, asio::ssl::context* tls)
      : resolver_(io), tcp_(io) {
    if (tls != nullptr) tls_.emplace(tcp_, *tls);
  }

  void Connect(const Address& address, Done done) override {
    const auto connected = [this, host = address.host, done](
                               asio::error_code error, const tcp::endpoint&) {
      if (!error) tcp_.set_option(tcp::no_delay(true), error);
      if (error || !tls_.has_value()) return done(ToStatus(error));
      SSL_set_tlsext_host_name(
          tls_->native_handle(),
          host.c_str());  // NOLINT(google-readability-casting)
      tls_->set_verify_callback(asio::ssl::host_name_verification(host));
      tls_->async_handshake(
          asio::ssl::stream_base::client,
          [done](const asio::error_code& error) { done(ToStatus(error)); });
    };
    resolver_.async_resolve(
        address.host, std::to_string(address.port),
        [this, connected](const asio::error_code& error,
                          const tcp::resolver::results_type& found) {
          if (error || closed_) {
            return connected(error ? error : asio::error::operation_aborted,
                             {});
          }
          asio::async_connect(tcp_, found, connected);
        });
  }

  void Read(
      std::function<void(absl::StatusOr<absl::string_view>)> done) override {
    auto handler = [this, done = std::move(done)](const asio::error_code& error,
                                                  size_t size) {
      error ? done(ToStatus(error))
            : done(absl::string_view(input_.data(), size));
    };
    tls_.has_value()
        ? tls_->async_read_some(asio::buffer(input_), std::move(handler))
        : tcp_.async_read_some(asio::buffer(input_), std::move(handler));
  }

  void Write(absl::string_view bytes, Done done) override {
    auto handler = [done = std::move(done)](const asio::error_code& error,
                                            size_t) { done(ToStatus(error)); };
    const auto buffer = asio::buffer(bytes.data(), bytes.size());
    tls_.has_value() ? asio::async_write(*tls_, buffer, std::move(handler))
                     : asio::async_write(tcp_, buffer, std::move(handler));
  }

  void Close() override {
    closed_ = true;
    resolver_.cancel();
    // A reset, so that what was given up on is not still sent, late and out of
    // order.
    asio::error_code ignored;
    tcp_.set_option(tcp::socket::linger(true, 0), ignored);
    tcp_.close(ignored);
  }

 private:
  tcp::resolver resolver_;
  tcp::socket tcp_;
  std::optional<asio::ssl::stream<tcp::socket&>> tls_;
  std::array<char, 128 * kKiB> input_;
  bool closed_ = false;
};

class AsioLoop final : public Loop {
 public:
  AsioLoop(const Clock& clock, int index) : Loop(clock, index) {}
  ~AsioLoop() override {
    Stop();
    DropTasks();  // They hold sockets, which must go before `io_`.
  }

  absl::Status UseTls(const std::string& ca_file) {
    asio::error_code error;
    asio::ssl::context& tls = tls_.emplace(asio::ssl::context::tls_client);
    tls.set_verify_mode(asio::ssl::verify_peer);
    ca_file.empty() ? tls.set_default_verify_paths(error)
                    : tls.load_verify_file(ca_file, error);
    if (!error) return absl::OkStatus();
    return absl::InvalidArgumentError("--redis-ca: " + ca_file +
                                      " is not a readable PEM file");
  }

  void Start(std::function<void()> on_tick) override {
    on_tick_ = std::move(on_tick);
    thread_ = std::thread([this] {
      pthread_setname_np(pthread_self(), "pubhub-redis");
      Tick();
      while (!io_.stopped()) {
        if (RunTurn() > absl::ZeroDuration()) io_.run_one();
        for (int handled = 0; handled < 16 && io_.poll_one() > 0;) ++handled;
      }
    });
  }

  void Stop() override {
    RefusePosts();
    io_.stop();
    if (thread_.joinable()) thread_.join();
  }

  std::unique_ptr<Socket> NewSocket() override {
    return std::make_unique<AsioSocket>(io_,
                                        tls_.has_value() ? &*tls_ : nullptr);
  }

 private:
  void Wake() override {
    asio::post(io_, [this] { Woken(); });
  }

  void Tick() {
    on_tick_();
    ticker_.expires_after(std::chrono::milliseconds(1000 / kTicksPerSecond));
    ticker_.async_wait([this](const asio::error_code&) { Tick(); });
  }

  std::optional<asio::ssl::context> tls_;
  asio::io_context io_{1};
  asio::steady_timer ticker_{io_};
  std::function<void()> on_tick_;
  std::thread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Loop>> Loop::Create(const Settings& settings,
                                                   const Clock& clock,
                                                   int index) {
  auto loop = std::make_unique<AsioLoop>(clock, index);
  if (settings.tls) {
    RETURN_IF_ERROR(loop->UseTls(settings.ca_file));
  }
  return loop;
}

}  // namespace pubhub::redis
