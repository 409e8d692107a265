// JSON from files that we did not write. It is slow to compile, so only `*_impl.hpp` include it.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include "tiny_ortho/core/error.hpp"
#include "tiny_ortho/core/shape.hpp"
#include "tiny_ortho/io/file.hpp"
#include "tiny_ortho/io/limits.hpp"

namespace tiny_ortho::detail {

// It changes nothing, but makes Json a type of our own, so that the function below cannot reach a
// host program's nlohmann::json.
template <class T, class Enabled>
struct JsonSerializer : nlohmann::adl_serializer<T, Enabled> {};

using Json = nlohmann::basic_json<std::map, std::vector, std::string, bool, std::int64_t,
                                  std::uint64_t, double, std::allocator, JsonSerializer>;

}  // namespace tiny_ortho::detail

// The library frees a value by way of a list that it allocates, and so ends the program if memory
// has run out. This recurses instead, which the limit on nesting makes safe. The function is
// private, so other versions keep their own.
#if NLOHMANN_JSON_VERSION_MAJOR == 3 && NLOHMANN_JSON_VERSION_MINOR <= 12
template <>
inline void tiny_ortho::detail::Json::json_value::destroy(value_t kind) {
  if (kind == value_t::object) delete object;
  if (kind == value_t::array) delete array;
  if (kind == value_t::string) delete string;
  if (kind == value_t::binary) delete binary;
}
#endif

namespace tiny_ortho::detail {

// It looks at the text, since a parsed value takes up to 100 bytes for each character. Copying or
// printing a value recurses, so deep nesting could also overflow the stack.
inline void check_json_limits(std::string_view text) {
  limits::json_bytes.check(std::ssize(text));
  Index depth = 0;
  Index values = 0;
  bool is_quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '\\') ++at;
    if (c == '"') is_quoted = !is_quoted;
    if (is_quoted) continue;
    if (c == '[' || c == '{') limits::json_nesting.check(++depth);
    if (c == ']' || c == '}') --depth;
    if (c == '[' || c == '{' || c == ',') ++values;
  }
  limits::json_values.check(values);
}

inline Json parse_json(std::string_view text) {
  check_json_limits(text);
  return Json::parse(text);
}

// Mapped, so that a file over the limit is not read at all.
inline Json read_json(const std::filesystem::path& path) {
  return parse_json(map_file(path).bytes);
}

// The library would convert a fraction or a negative number without a word.
inline Index whole_number(const Json& value) {
  if (value.is_number_unsigned() && value.get<Index>() >= 0) return value.get<Index>();
  throw Error("expected a whole number, got ", value.dump());
}

// Runs `step`, and turns its errors and its libraries' into an Error that names the file.
template <class Step>
auto naming_file(const char* verb, const std::string& name, const Step& step) {
  const auto refusal = [&](std::string_view reason) {
    constexpr std::size_t longest = 2000;  // a reason may quote megabytes of the file
    return Error("cannot ", verb, " ", name, ": ", reason.substr(0, longest),
                 reason.size() > longest ? "..." : "");
  };
  try {
    return step();
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    throw refusal(message.substr(message.find(' ') + 1));
  } catch (const std::filesystem::filesystem_error& error) {
    throw refusal(join_text(error.code().message(), ": ", error.path1().string()));
  } catch (const Error& error) {
    throw refusal(error.what());
  }
}

}  // namespace tiny_ortho::detail
