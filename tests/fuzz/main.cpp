// One libFuzzer program for every parser, so that the headers compile once. FUZZ_TARGET picks the
// parser, and `run` does the rest.
#include <cstdint>
#include <cstring>

#include "annotations.hpp"
#include "dicom.hpp"
#include "exif.hpp"
#include "hub_config.hpp"
#include "metadata.hpp"
#include "policy.hpp"
#include "safetensors.hpp"
#include "table.hpp"
#include "tiny_ortho/cpu/plain.hpp"

// Parsers only copy values, and the real kernels would take minutes to compile with sanitizers.
const tiny_ortho::Backend& tiny_ortho::cpu::backend() {
  static const Backend copying = [] {
    Backend table{};
    table.copy = plain::copy;
    return table;
  }();
  return copying;
}

namespace fuzz {
namespace {

constexpr Target targets[] = {{"safetensors", safetensors::seeds, safetensors::parse},
                              {"metadata", metadata::seeds, metadata::parse},
                              {"exif", exif::seeds, exif::parse},
                              {"policy", policy::seeds, policy::parse},
                              {"annotations", annotations::seeds, annotations::parse},
                              {"table", table::seeds, table::parse},
                              {"hub_config", hub_config::seeds, hub_config::parse},
                              {"dicom", dicom::seeds, dicom::parse}};

const Target& chosen() {
  static const Target* const found =
      std::ranges::find(targets, os::environment("FUZZ_TARGET"), &Target::name);
  expect(found != std::end(targets), "FUZZ_TARGET names a target");
  return *found;
}

// Changing bytes seldom turns one number into an extreme one, and leaves the text round it whole.
std::string with_odd_value(std::string input, Random random) {
  const std::vector<std::string> values = text::split(
      "0 -1 1 0.5 4096 65536 100000 2147483648 4294967296 281474976710656 9223372036854775807 "
      "18446744073709551615 1e39 -1e308 1e-320 null true \"\" [] {} [[]]",
      ' ');
  const std::size_t start = input.find_first_of("0123456789", random.below(std::ssize(input) + 1));
  if (start == std::string::npos) return input;
  return input.replace(start, input.find_first_not_of("0123456789.", start) - start,
                       values[random.below(std::ssize(values))]);
}

}  // namespace
}  // namespace fuzz

// NOLINTBEGIN(readability-identifier-naming): these are libFuzzer's names
extern "C" {

std::size_t LLVMFuzzerMutate(std::uint8_t* bytes, std::size_t size, std::size_t room);

int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  tiny_ortho::set_thread_count(1);
  int number = 0;
  for (const std::string& seed : fuzz::chosen().seeds())
    tiny_ortho::write_file(tiny_ortho::join_text("seeds/", ++number), seed);
  return 0;
}

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* bytes, std::size_t size, std::size_t room,
                                    unsigned seed) {
  if (seed % 4 != 0) return LLVMFuzzerMutate(bytes, size, room);
  const std::string changed = fuzz::with_odd_value({bytes, bytes + size}, tiny_ortho::Random(seed));
  return changed.copy(reinterpret_cast<char*>(bytes), room);
}

int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  fuzz::attempt([&] { fuzz::chosen().parse({reinterpret_cast<const char*>(bytes), size}); });
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
