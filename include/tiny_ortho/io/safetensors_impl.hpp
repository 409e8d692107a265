// Reading, checking and writing safetensors files.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <tuple>
#include <vector>

#include "tiny_ortho/io/bytes.hpp"
#include "tiny_ortho/io/file.hpp"
#include "tiny_ortho/io/json.hpp"
#include "tiny_ortho/io/safetensors.hpp"
#include "tiny_ortho/ops/views.hpp"

namespace tiny_ortho {
namespace detail {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

inline constexpr const char* metadata_key = "__metadata__";
inline constexpr int header_size_bytes = 8;

inline std::string safetensors_name(DType dtype) {
  constexpr const char* names[] = {"U8", "I64", "BF16", "F32", "F64"};
  return names[static_cast<int>(dtype)];
}

// One tensor's entry in the header.
struct StoredTensor {
  std::string name;
  Shape shape;
  DType dtype = DType::fp32;
  bool is_half = false;  // stored as F16
  Index begin = 0;
  Index end = 0;
};

inline StoredTensor parse_entry(const std::string& name, const Json& entry) {
  StoredTensor stored{name, {}};
  const auto type = entry.at("dtype").get<std::string>();
  stored.is_half = type == "F16";
  for (const DType dtype : {DType::uint8, DType::int64, DType::bf16, DType::fp64}) {
    if (type == safetensors_name(dtype)) stored.dtype = dtype;
  }
  require(stored.is_half || type == safetensors_name(stored.dtype), name, " has the type ", type,
          ", but only F16, BF16, F32, F64, I64 and U8 are supported");

  Index extent = stored.is_half ? 2 : size_of(stored.dtype);  // in bytes, with no axis empty
  for (const Json& axis : entry.at("shape")) {
    stored.shape.push_back(whole_number(axis));
    // Even an empty tensor's sizes must leave room for sums and products.
    const Index size = std::max<Index>(stored.shape[-1], 1);
    require(size <= (Index{1} << 48) / extent, name, " has an impossible shape");
    extent *= size;
  }
  stored.begin = whole_number(entry.at("data_offsets").at(0));
  stored.end = whole_number(entry.at("data_offsets").at(1));
  require(stored.end - stored.begin == (stored.shape.count() > 0 ? extent : 0), name, " has ",
          stored.end - stored.begin, " bytes, which do not match ", type, " ", stored.shape);
  return stored;
}

// The tensors must fill the rest of the file exactly, with no gap and no overlap.
inline void check_layout(std::vector<StoredTensor>& entries, std::size_t start, std::size_t size) {
  std::ranges::sort(entries, {}, [](const StoredTensor& e) { return std::tie(e.begin, e.end); });
  Index filled = 0;
  for (const StoredTensor& stored : entries) {
    require(stored.begin == filled, stored.name, " starts at byte ", stored.begin,
            " of the data, but the tensors before it end at ", filled);
    filled = stored.end;
  }
  const std::uint64_t expected = start + filled;
  require(size == expected, size < expected ? "the file is cut off" : "the file is too long",
          ": expected ", expected, " bytes, found ", size);
}

// Moved into a float's fields, a half's exponent is 112 too small, subnormal numbers included.
inline float widen_half(std::uint16_t half) {
  const std::uint32_t magnitude = (half & 0x7FFFU) << 13U;
  const bool is_finite = (half & 0x7C00U) != 0x7C00U;
  const float value = is_finite ? std::bit_cast<float>(magnitude) * 0x1p112F
                                : std::bit_cast<float>(magnitude | 0x7F800000U);
  return (half & 0x8000U) != 0 ? -value : value;
}

inline Tensor load_tensor(const StoredTensor& stored, const char* bytes,
                          const std::shared_ptr<const void>& owner) {
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(bytes) % size_of(stored.dtype) == 0;
  if (is_aligned && !stored.is_half) {
    return Tensor::borrow(bytes, stored.shape, stored.dtype, owner);
  }
  Tensor tensor = Tensor::empty(stored.shape, stored.dtype, Device::cpu);
  if (stored.is_half) {
    auto* value = tensor.mutable_data<float>();
    for (Index offset = 0; offset < stored.end - stored.begin; offset += 2) {
      std::uint16_t half = 0;
      std::memcpy(&half, bytes + offset, sizeof half);
      *value++ = widen_half(half);
    }
  } else {
    std::memcpy(tensor.mutable_bytes(), bytes, stored.end - stored.begin);
  }
  return tensor;
}

inline TensorFile parse_safetensors(std::string_view file,
                                    const std::shared_ptr<const void>& owner) {
  const std::uint64_t header_size = read_number(file, 0, header_size_bytes, ByteOrder::little);
  const std::string_view rest = file.substr(header_size_bytes);
  require(header_size >> 32U == 0 && (rest.empty() || rest.starts_with('{')),
          "it is not a safetensors file");
  const std::size_t data_start = header_size_bytes + header_size;
  check_length(file, data_start);
  const Json header = parse_json(rest.substr(0, header_size));
  limits::tensors.check(std::ssize(header) - (header.contains(metadata_key) ? 1 : 0));

  TensorFile contents;
  std::vector<StoredTensor> entries;
  for (const auto& [name, entry] : header.items()) {
    if (name != metadata_key) {
      entries.push_back(parse_entry(name, entry));
    } else if (!entry.is_null()) {
      entry.get_to(contents.metadata);
    }
  }
  check_layout(entries, data_start, file.size());
  for (const StoredTensor& stored : entries) {
    contents.tensors[stored.name] =
        load_tensor(stored, file.data() + data_start + stored.begin, owner);
  }
  return contents;
}

inline Index byte_count(const Tensor& tensor) { return tensor.count() * size_of(tensor.dtype()); }

inline std::string safetensors_header(const std::vector<std::string>& order,
                                      const StateDict& tensors, const Metadata& metadata) {
  Json header = Json::object();
  if (!metadata.empty()) header[metadata_key] = metadata;
  Index offset = 0;
  for (const std::string& name : order) {
    require(name != metadata_key, "a tensor cannot be named ", name);
    const Tensor& tensor = tensors.at(name);
    Json& entry = header[name];
    entry["dtype"] = safetensors_name(tensor.dtype());
    entry["shape"] = std::vector<Index>(tensor.shape().begin(), tensor.shape().end());
    entry["data_offsets"] = std::vector<Index>{offset, offset + byte_count(tensor)};
    offset += byte_count(tensor);
  }
  std::string text = header.dump();
  constexpr Index cache_line = 64;
  text.resize(round_up(header_size_bytes + std::ssize(text), cache_line) - header_size_bytes, ' ');
  return number_bytes(text.size(), header_size_bytes, ByteOrder::little) + text;
}

}  // namespace detail

TINY_ORTHO_API TensorFile decode_safetensors(std::string_view bytes,
                                             const std::shared_ptr<const void>& owner,
                                             const std::string& name) {
  return detail::naming_file("read", name, [&] { return detail::parse_safetensors(bytes, owner); });
}

TINY_ORTHO_API TensorFile read_safetensors(const std::filesystem::path& path) {
  const MappedFile file = map_file(path);
  return decode_safetensors(file.bytes, file.owner, path.string());
}

TINY_ORTHO_API void write_safetensors(const std::filesystem::path& path, const StateDict& tensors,
                                      const Metadata& metadata) {
  // With the widest types first, every tensor is aligned, and a reader need not copy it.
  std::vector<std::string> order;
  for (const Index width : {8, 4, 2, 1}) {
    for (const auto& [name, tensor] : tensors) {
      require(tensor.defined(), "cannot write ", path.string(), ": ", name, " is undefined");
      if (size_of(tensor.dtype()) == width) order.push_back(name);
    }
  }
  const std::string header = detail::naming_file(
      "write", path.string(), [&] { return detail::safetensors_header(order, tensors, metadata); });

  AtomicFile file(path);
  file.write(header);
  for (const std::string& name : order) {
    const Tensor values = contiguous(to(tensors.at(name).detach(), Device::cpu));
    file.write(
        std::string_view(static_cast<const char*>(values.bytes()), detail::byte_count(values)));
  }
  file.commit();
}

}  // namespace tiny_ortho
