#include "tiny_ortho/io/safetensors.hpp"

#include <doctest/doctest.h>

#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "scratch_folder.hpp"
#include "tiny_ortho/io/bytes.hpp"
#include "tiny_ortho/io/file.hpp"
#include "tiny_ortho/tiny_ortho.hpp"

using namespace tiny_ortho;
using doctest::Contains;

namespace {

std::string tensor_file(const std::string& header, const std::string& data) {
  return detail::number_bytes(header.size(), 8, detail::ByteOrder::little) + header + data;
}

std::string header_entry(const char* name, const char* type, const char* shape, const char* range) {
  return join_text('"', name, R"(":{"dtype":")", type, R"(","shape":)", shape,
                   R"(,"data_offsets":)", range, "}");
}

}  // namespace

TEST_CASE("safetensors keeps every type, shape, view and metadata entry, and copies nothing") {
  const ScratchFolder scratch;
  const Tensor matrix = Tensor::from<float>({1, 2, 3, 4, 5, 6}, {2, 3});
  const StateDict tensors = {{"a_bytes", Tensor::from<std::uint8_t>({0, 7, 255})},
                             {"bf16", to(matrix, DType::bf16)},
                             {"doubles", Tensor::from<double>({0.1, -1e300})},
                             {"empty", Tensor::empty({0, 3})},
                             {"scalar", Tensor::from<std::int64_t>({-5}, {})},
                             {"transposed", permute(matrix, {1, 0})}};
  const Metadata metadata = {{"note", "\"quoted\"\n\u00e9"}};
  write_safetensors(scratch / "file", tensors, metadata);

  const TensorFile file = read_safetensors(scratch / "file");
  CHECK(file.metadata == metadata);
  CHECK(file.tensors.size() == tensors.size());
  for (const auto& [name, written] : tensors) {
    const Tensor& read = file.tensors.at(name);
    CHECK(read.dtype() == written.dtype());
    CHECK(read.shape() == written.shape());
    CHECK(read.to_vector<double>() == written.to_vector<double>());
    CHECK(read.storage().read_only());
  }
  CHECK(file.tensors.at("transposed").to_vector() == std::vector<float>{1, 4, 2, 5, 3, 6});
}

TEST_CASE("F16 widens exactly") {
  std::string data;
  for (const int half : {0x3C00, 0xC100, 0x7BFF, 0x0001, 0x0000, 0xFC00, 0x7E00}) {
    data += detail::number_bytes(half, 2, detail::ByteOrder::little);
  }
  const std::string file = tensor_file("{" + header_entry("x", "F16", "[7]", "[0,14]") + "}", data);
  std::vector<float> values = decode_safetensors(file).tensors.at("x").to_vector();
  CHECK(std::isnan(values.back()));
  values.pop_back();
  CHECK(values ==
        std::vector<float>{1, -2.5, 65504, 0x1p-24, 0, -std::numeric_limits<float>::infinity()});
}

TEST_CASE("a tensor reads at any alignment") {
  for (int padding = 0; padding < 4; ++padding) {
    const std::string file = tensor_file(
        "{" + header_entry("x", "F32", "[1]", "[0,4]") + "}" + std::string(padding, ' '),
        std::string("\0\0\xC0\x3F", 4));
    const Tensor x = decode_safetensors(file).tensors.at("x");
    CHECK(reinterpret_cast<std::uintptr_t>(x.bytes()) % sizeof(float) == 0);
    CHECK(x.item() == 1.5);
  }
}

TEST_CASE("a cut-off safetensors file gives its path and both sizes") {
  const ScratchFolder scratch;
  write_safetensors(scratch / "whole", {{"x", Tensor::from(std::vector<float>(100))}});
  const std::string whole = read_file(scratch / "whole");
  write_file(scratch / "cut", whole.substr(0, 300));
  const std::string message =
      join_text("cannot read ", (scratch / "cut").string(), ": the file is cut off: expected ",
                whole.size(), " bytes, found 300");
  CHECK_THROWS_WITH_AS(read_safetensors(scratch / "cut"), message.c_str(), Error);
  for (std::size_t size = 0; size < whole.size(); ++size) {
    CHECK_THROWS_WITH_AS(decode_safetensors(whole.substr(0, size)), Contains("cut off"), Error);
  }
}

TEST_CASE("a malformed safetensors header is refused") {
  const std::string first = header_entry("x", "F32", "[1]", "[0,4]") + ",";
  const std::pair<std::string, const char*> cases[] = {
      {header_entry("x", "F32", "[3]", "[0,8]"), "do not match F32 [3]"},
      {header_entry("x", "F32", "[1]", "[0,4]"), "too long"},
      {header_entry("x", "F32", "[2]", "[8,0]"), "do not match"},
      {header_entry("x", "I32", "[2]", "[0,8]"), "has the type I32"},
      {header_entry("x", "F32", "[-2]", "[0,8]"), "whole number, got -2"},
      {header_entry("x", "F32", "[2.5]", "[0,8]"), "whole number, got 2.5"},
      {header_entry("x", "F32", "[0,4611686018427387904]", "[0,0]"), "impossible shape"},
      {header_entry("x", "F32", "[1,1,1,1,1,1,1,1,2]", "[0,8]"), "at most 8 axes"},
      {first + header_entry("y", "F32", "[1]", "[2,6]"), "y starts at byte 2"},
      {first + header_entry("y", "U8", "[2]", "[6,8]"), "y starts at byte 6"},
      {R"("x":{"dtype":"F32"})", "'shape' not found"},
      {R"("__metadata__":{"a":1})", "must be string"},
      {R"("x":)" + std::string(100000, '[') + std::string(100000, ']'), "33 levels of nesting"},
      {header_entry("x", "U8", "[0,4611686018427387904]", "[0,0]"), "impossible shape"},
      {"oops", "parse error"}};
  for (const auto& bad : cases) {
    CHECK_THROWS_WITH_AS(decode_safetensors(tensor_file("{" + bad.first + "}", "12345678")),
                         Contains(bad.second), Error);
  }
  CHECK_THROWS_WITH_AS(decode_safetensors("<html>Not found</html>"),
                       Contains("not a safetensors file"), Error);
}

TEST_CASE("brackets in a string are no nesting, and a refusal quotes only a part of the file") {
  const std::string brackets = R"(\\\")" + std::string(50, '[');
  const std::string header = R"({"__metadata__":{"a":")" + brackets + "\"}}";
  CHECK(decode_safetensors(tensor_file(header, "")).metadata.at("a").size() == 52);
  const std::string unclosed = "{\"" + std::string(100000, 'a');
  CHECK_THROWS_WITH_AS(decode_safetensors(tensor_file(unclosed, "")), Contains("aaa..."), Error);
}

TEST_CASE("a failed safetensors write keeps the old file") {
  const ScratchFolder scratch;
  write_safetensors(scratch / "file", {{"x", Tensor::from<float>({1})}});
  CHECK_THROWS_AS(write_safetensors(scratch / "file", {{"x", Tensor()}}), Error);
  CHECK_THROWS_AS(write_safetensors(scratch / "file", {}, {{"not UTF-8", "\xFF"}}), Error);
  CHECK_THROWS_AS(
      write_safetensors(scratch / "file", {{"x", Tensor::empty({1}, DType::fp32, Device::meta)}}),
      Error);
  CHECK(read_safetensors(scratch / "file").tensors.at("x").item() == 1);
}
