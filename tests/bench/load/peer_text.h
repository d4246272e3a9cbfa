#ifndef PUBHUB_TESTS_BENCH_LOAD_PEER_TEXT_H_
#define PUBHUB_TESTS_BENCH_LOAD_PEER_TEXT_H_

#include <charconv>
#include <initializer_list>
#include <string>
#include <string_view>

#include "tests/bench/load/workload.h"

namespace pubhub::bench {

// The lines and counted bytes of Redis's and NATS's protocols. Pure functions.

inline bool TakeLine(std::string_view& input, std::string_view& line) {
  const size_t end = input.find('\n');
  if (end == std::string_view::npos) return false;
  line = input.substr(0, end - 1);
  input.remove_prefix(end + 1);
  if (line.starts_with('-')) Fail(line);
  return true;
}

inline bool TakeBytes(std::string_view& input, size_t size,
                      std::string_view& bytes) {
  if (input.size() < size + 2) return false;
  bytes = input.substr(0, size);
  input.remove_prefix(size + 2);
  return true;
}

inline size_t Number(std::string_view digits) {
  size_t number = 0;
  std::from_chars(digits.begin(), digits.end(), number);
  return number;
}

inline void AppendNumber(size_t number, std::string& output) {
  char digits[20];
  output
      .append(digits,
              std::to_chars(digits, digits + sizeof(digits), number).ptr)
      .append("\r\n");
}

inline void AppendBulk(std::string_view word, std::string& output) {
  AppendNumber(word.size(), output += '$');
  output.append(word).append("\r\n");
}

inline void AppendCommand(std::initializer_list<std::string_view> words,
                          std::string& output) {
  AppendNumber(words.size(), output += '*');
  for (const std::string_view word : words) AppendBulk(word, output);
}

}  // namespace pubhub::bench

#endif  // PUBHUB_TESTS_BENCH_LOAD_PEER_TEXT_H_
