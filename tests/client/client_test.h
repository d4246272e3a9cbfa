#ifndef PUBHUB_TESTS_CLIENT_CLIENT_TEST_H_
#define PUBHUB_TESTS_CLIENT_CLIENT_TEST_H_

#include <memory>
#include <string>

#include "pubhub/client.h"
#include "tests/support/relay.h"
#include "tests/support/service_test.h"

namespace pubhub::test {

#define ASSERT_OK(status) ASSERT_EQ(status, absl::OkStatus())
#define EXPECT_OK(status) EXPECT_EQ(status, absl::OkStatus())

// The library reaches a real server through a relay that can break.
class ClientTest : public ::testing::Test {
 protected:
  Client Connect() {
    if (server_ == nullptr) Restart();
    client_options_.server = relay_.address();
    return Client::Connect(client_options_).value();
  }

  // Drains the server, and puts an empty one behind the same address.
  void Restart() {
    server_.reset();
    server_ = StartServer(options_);
    relay_.set_target(server_->address().port);
  }

  // A connection that does not go through the relay.
  Rpc Direct() { return Rpc(Loopback(server_->address().port)); }

  Options options_ = TestOptions();
  ClientOptions client_options_;
  std::unique_ptr<Server> server_;
  Relay relay_{0};
};

}  // namespace pubhub::test

#endif  // PUBHUB_TESTS_CLIENT_CLIENT_TEST_H_
