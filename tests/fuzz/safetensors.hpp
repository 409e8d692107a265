// Whole safetensors files, and loading their tensors into a model.
#pragma once

#include "stored_network.hpp"
#include "tiny_ortho/io/safetensors_impl.hpp"

namespace fuzz::safetensors {

inline Seeds seeds() {
  return {stored_file("model-1.safetensors"), stored_file("model-2.safetensors"),
          stored_file("checkpoint-1.safetensors"),
          R"(unsized!{"a":{"dtype":"F16","shape":[1,2],"data_offsets":[1,5]},
            "b":{"dtype":"U8","shape":[],"data_offsets":[0,1]},
            "c":{"dtype":"BF16","shape":[0,7],"data_offsets":[5,5]}} 12345)"};
}

inline void read(std::string_view file) {
  Index values = 0;
  for (const auto& [name, tensor] : decode_safetensors(file).tensors)
    values += std::ssize(tensor.to_vector());
  expect(values <= std::ssize(file), "every value comes from the file");
  load_classifier(file);
}

inline void parse(std::string_view input) {
  attempt([&] { read(input); });
  // Few mutations keep the header's size right, so try them with that mended too.
  const std::size_t end = input.find("}} ");
  if (end == std::string_view::npos || end < 8) return;
  const std::size_t padded = std::min(input.find_first_not_of(' ', end + 2), input.size());
  const std::string mended =
      join_text(detail::number_bytes(padded - 8, 8, detail::ByteOrder::little), input.substr(8));
  if (mended != input) read(mended);
}

}  // namespace fuzz::safetensors
