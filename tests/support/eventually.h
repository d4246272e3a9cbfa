#ifndef PUBHUB_TESTS_SUPPORT_EVENTUALLY_H_
#define PUBHUB_TESTS_SUPPORT_EVENTUALLY_H_

#include <chrono>
#include <thread>

namespace pubhub::test {

// No passing test waits this long for anything.
inline constexpr std::chrono::seconds kPatience(60);

// Asks until `condition` holds, for what announces itself in no other way.
template <typename Condition>
[[nodiscard]] bool Eventually(Condition condition) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    // Spares the CPU.
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

}  // namespace pubhub::test

#endif  // PUBHUB_TESTS_SUPPORT_EVENTUALLY_H_
