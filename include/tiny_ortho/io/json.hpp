// JSON from files that we did not write. It is slow to compile, so only `*_impl.hpp` include it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include "tiny_ortho/core/error.hpp"
#include "tiny_ortho/core/shape.hpp"

namespace tiny_ortho::detail {

using Json = nlohmann::json;

// Copying or printing a value recurses, so deep nesting could overflow the stack.
inline void check_nesting(const Json& value, int depth = 0) {
  constexpr int deepest = 32;
  require(depth <= deepest, "its JSON nests deeper than the limit of ", deepest);
  if (!value.is_structured()) return;
  for (const Json& child : value) check_nesting(child, depth + 1);
}

inline Json parse_json(std::string_view text) {
  constexpr std::size_t longest = std::size_t{32} << 20U;
  require(text.size() <= longest, "its ", text.size(), " bytes of JSON are over the limit of ",
          longest);
  Json value = Json::parse(text);
  check_nesting(value);
  return value;
}

// The library would convert a fraction or a negative number without a word.
inline Index whole_number(const Json& value) {
  require(value.is_number_unsigned() && value.get<Index>() >= 0, "expected a whole number, got ",
          value.dump());
  return value.get<Index>();
}

// Runs `step`, and turns its errors and the JSON library's into an Error that names the file.
template <class Step>
auto naming_file(const char* verb, const std::string& name, const Step& step) {
  try {
    return step();
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    throw Error("cannot ", verb, " ", name, ": ", message.substr(message.find(' ') + 1));
  } catch (const Error& error) {
    throw Error("cannot ", verb, " ", name, ": ", error.what());
  }
}

}  // namespace tiny_ortho::detail
