// The one exception type, and the text joining that its messages use.
#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace tiny_ortho {
namespace detail {

// One part of a message. Numbers never go through a stream, so the host's locale cannot alter them.
struct TextPart {
  std::string text;

  TextPart(const char* value) : text(value) {}
  TextPart(std::string_view value) : text(value) {}
  TextPart(std::string value) : text(std::move(value)) {}
  TextPart(char value) : text(1, value) {}
  TextPart(std::integral auto value) : text(std::to_string(value)) {}
  TextPart(std::floating_point auto value) {
    std::array<char, 32> digits{};
    text.assign(digits.data(),
                std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
  }
  template <class T>
    requires(!std::is_arithmetic_v<T>) && requires(const T& value) { to_string(value); }
  TextPart(const T& value) : text(to_string(value)) {}
};

inline std::string join_parts(std::initializer_list<TextPart> parts) {
  std::string joined;
  for (const TextPart& part : parts) joined += part.text;
  return joined;
}

}  // namespace detail

/// Joins strings, numbers and anything that has a `to_string`. Floats keep every digit.
template <class... Parts>
std::string join_text(const Parts&... parts) {
  return detail::join_parts({detail::TextPart(parts)...});
}

/// What the library throws. The message names the op or file, and the offending values.
class Error : public std::runtime_error {
 public:
  template <class... Parts>
  explicit Error(std::string_view first, const Parts&... rest)
      : std::runtime_error(join_text(first, rest...)) {}
};

namespace detail {

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... message) {
  throw Error(message...);
}

// Turns string literals into pointers, so that checks share their compiled failure paths.
template <class T>
using Decayed = std::conditional_t<std::is_array_v<T>, const char*, T>;

}  // namespace detail

/// Throws an Error made of `message` unless `condition` holds.
template <class... Parts>
void require(bool condition, const Parts&... message) {
  if (!condition) detail::fail<detail::Decayed<Parts>...>(message...);
}

/// Throws unless the setting `name` is from `least` to `most`. A NaN is not.
template <class Number>
void require_within(const char* name, Number value, std::type_identity_t<Number> least,
                    std::type_identity_t<Number> most) {
  require(value >= least && value <= most, name, ": expected ", least, " to ", most, ", got ",
          value);
}

}  // namespace tiny_ortho
