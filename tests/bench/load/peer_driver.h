#ifndef PUBHUB_TESTS_BENCH_LOAD_PEER_DRIVER_H_
#define PUBHUB_TESTS_BENCH_LOAD_PEER_DRIVER_H_

#include <fcntl.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <array>
#include <deque>
#include <functional>

#include "openssl/ssl.h"
#include "tests/bench/load/driver.h"
#include "tests/support/socket.h"

namespace pubhub::bench {

// What the lean clients for Redis and NATS share: connections in one epoll
// loop. One thread only.

// Takes one whole frame off the input, or returns false.
using Parser = std::function<bool(std::string_view&)>;

class Link {
 public:
  Link(int port, SSL_CTX* tls, int epoll, Parser parser)
      : socket_(test::Socket::Connect(port)), parser_(std::move(parser)) {
    if (tls != nullptr) {
      ssl_ = SSL_new(tls);
      SSL_set_fd(ssl_, socket_.descriptor());
      if (SSL_connect(ssl_) != 1) Fail("the TLS handshake failed");
    }
    fcntl(socket_.descriptor(), F_SETFL, O_NONBLOCK);
    epoll_event event = {EPOLLIN | EPOLLOUT | EPOLLET, {this}};
    if (epoll_ctl(epoll, EPOLL_CTL_ADD, socket_.descriptor(), &event) != 0) {
      Fail("cannot connect");
    }
  }

  void Flush() {
    while (!output.empty()) {
      const ssize_t sent =
          ssl_ != nullptr
              ? SSL_write(ssl_, output.data(), static_cast<int>(output.size()))
              : write(socket_.descriptor(), output.data(), output.size());
      if (sent <= 0) return;
      output.erase(0, sent);
    }
  }

  void Read() {
    static std::array<char, 1 << 20> buffer;
    while (true) {
      const size_t kept = partial_.copy(buffer.data(), buffer.size());
      const int room = static_cast<int>(buffer.size() - kept);
      const ssize_t size =
          ssl_ != nullptr ? SSL_read(ssl_, &buffer[kept], room)
                          : read(socket_.descriptor(), &buffer[kept], room);
      if (size == 0) Fail("the server closed a connection");
      if (size < 0) return;
      std::string_view input(buffer.data(), kept + size);
      for (std::string_view rest = input; parser_(rest);) input = rest;
      partial_ = input;
      if (ssl_ == nullptr && size < room) return;
    }
  }

  std::string output;

 private:
  const test::Socket socket_;
  const Parser parser_;
  SSL* ssl_ = nullptr;
  std::string partial_;
};

class PeerDriver : public Driver {
 public:
  PeerDriver(const Target& target, Workload& workload)
      : workload_(workload), port_(target.publish_port) {
    if (target.ca_file.empty()) return;
    tls_ = SSL_CTX_new(TLS_client_method());
    SSL_CTX_set_mode(tls_, SSL_MODE_ENABLE_PARTIAL_WRITE |
                               SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  }

  bool Ready(size_t publisher) override {
    return publishers_[publisher]->output.empty();
  }

  void Poll() override {
    std::array<epoll_event, 256> events;
    const int count = epoll_wait(epoll_, events.data(), events.size(), 120'000);
    if (count == 0) Fail("nothing came for 120 s");
    for (int i = 0; i < count; ++i) {
      Link& link = *static_cast<Link*>(events[i].data.ptr);
      if ((events[i].events & EPOLLIN) != 0) link.Read();
      link.Flush();
    }
  }

 protected:
  Link& Connect(Parser parser) {
    return links_.emplace_back(port_, tls_, epoll_, std::move(parser));
  }

  Workload& workload_;
  std::vector<Link*> publishers_;
  size_t unconfirmed_ = 0;

 private:
  const int port_;
  const int epoll_ = epoll_create1(0);
  SSL_CTX* tls_ = nullptr;
  std::deque<Link> links_;
};

}  // namespace pubhub::bench

#endif  // PUBHUB_TESTS_BENCH_LOAD_PEER_DRIVER_H_
