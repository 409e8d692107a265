// The safetensors format: an 8-byte header size, a JSON header, then each tensor's raw bytes.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "tiny_ortho/core/linkage.hpp"
#include "tiny_ortho/core/tensor.hpp"

namespace tiny_ortho {

using Metadata = std::map<std::string, std::string>;

struct TensorFile {
  StateDict tensors;
  Metadata metadata;
};

/// Maps the file and returns read-only CPU tensors on its bytes; `clone` one to change it.
/// F32, F64, BF16, I64 and U8 keep their type, and F16 widens to fp32.
TINY_ORTHO_API TensorFile read_safetensors(const std::filesystem::path& path);

/// The same, for a file's contents in memory. The tensors borrow `bytes`, which must outlive them
/// unless `owner` keeps them alive. `name` is for error messages.
TINY_ORTHO_API TensorFile decode_safetensors(std::string_view bytes,
                                             const std::shared_ptr<const void>& owner = nullptr,
                                             const std::string& name = "safetensors data");

/// Writes the whole file or none of it. The tensors may be any views, on any device.
TINY_ORTHO_API void write_safetensors(const std::filesystem::path& path, const StateDict& tensors,
                                      const Metadata& metadata = {});

}  // namespace tiny_ortho

#ifndef TINY_ORTHO_COMPILED
#include "tiny_ortho/io/safetensors_impl.hpp"
#endif
