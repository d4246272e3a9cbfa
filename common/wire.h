#ifndef PUBHUB_COMMON_WIRE_H_
#define PUBHUB_COMMON_WIRE_H_

// The little of Protobuf's wire format that the hot paths need to pass payloads
// on without parsing them into objects. Pure functions and values.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "absl/strings/string_view.h"

namespace pubhub::wire {

// The tag of a string, bytes or message field numbered below 16.
constexpr char Tag(int field) { return static_cast<char>(field << 3 | 2); }

// If `input` starts with a whole field that has `tag`, removes the field and
// returns its contents.
inline std::optional<absl::string_view> Take(char tag,
                                             absl::string_view& input) {
  if (input.size() < 2 || input[0] != tag) return std::nullopt;
  size_t length = 0;
  size_t header = 1;
  for (int shift = 0;; shift += 7) {
    if (header == input.size() || shift > 21) return std::nullopt;
    const auto byte = static_cast<uint8_t>(input[header++]);
    length |= static_cast<size_t>(byte & 0x7f) << shift;
    if (byte < 0x80) break;
  }
  if (length > input.size() - header) return std::nullopt;
  const absl::string_view contents(input.data() + header, length);
  input.remove_prefix(header + length);
  return contents;
}

// Take, for input that is known to start with such a field.
inline absl::string_view TakeKnown(char tag, absl::string_view& input) {
  return Take(tag, input).value_or(absl::string_view());
}

// The size of the tag and length that stand before `length` bytes of contents.
constexpr size_t HeaderSize(size_t length) {
  return 1 + (std::bit_width(length | 1) + 6) / 7;
}

constexpr size_t FieldSize(size_t length) {
  return HeaderSize(length) + length;
}

// These write at `out`, which has room, and return where they ended.

inline char* WriteHeader(char tag, size_t length, char* out) {
  *out++ = tag;
  for (; length >= 0x80; length >>= 7) {
    *out++ = static_cast<char>(length | 0x80);
  }
  *out++ = static_cast<char>(length);
  return out;
}

inline char* WriteField(char tag, std::span<const char> contents, char* out) {
  return std::copy(contents.begin(), contents.end(),
                   WriteHeader(tag, contents.size(), out));
}

// Lengthens `bytes`, and returns the room to write in.
inline char* Extend(std::string& bytes, size_t more) {
  bytes.resize(bytes.size() + more);
  return bytes.data() + bytes.size() - more;
}

}  // namespace pubhub::wire

#endif  // PUBHUB_COMMON_WIRE_H_
