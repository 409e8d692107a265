// Whole numbers as files store them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tiny_ortho/core/error.hpp"

namespace tiny_ortho::detail {

enum class ByteOrder { little, big };

inline void check_length(std::string_view bytes, std::uint64_t needed) {
  require(bytes.size() >= needed, "the file is cut off: expected at least ", needed,
          " bytes, found ", bytes.size());
}

inline std::uint64_t read_number(std::string_view bytes, std::uint64_t offset, int size,
                                 ByteOrder order) {
  check_length(bytes, offset + size);
  std::uint64_t number = 0;
  for (int i = 0; i < size; ++i) {
    const char next = bytes[offset + (order == ByteOrder::big ? i : size - 1 - i)];
    number = number << 8U | static_cast<std::uint8_t>(next);
  }
  return number;
}

inline std::string number_bytes(std::uint64_t number, int size, ByteOrder order) {
  std::string bytes(size, '\0');
  for (int i = 0; i < size; ++i, number >>= 8U) {
    bytes[order == ByteOrder::little ? i : size - 1 - i] = static_cast<char>(number);
  }
  return bytes;
}

}  // namespace tiny_ortho::detail
