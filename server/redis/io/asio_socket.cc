#include "server/redis/io/asio_socket.h"

#include <array>
#include <optional>
#include <utility>

#include "asio/connect.hpp"
#include "asio/ip/tcp.hpp"
#include "asio/write.hpp"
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

}  // namespace

std::unique_ptr<Socket> NewAsioSocket(asio::io_context& io,
                                      asio::ssl::context* tls) {
  return std::make_unique<AsioSocket>(io, tls);
}

}  // namespace pubhub::redis
