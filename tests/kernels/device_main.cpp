// Runs the tests of the CUDA back end on a GPU, and reports a skip if there is none.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <functional>
#include <iostream>

#include "tiny_ortho/core/backend.hpp"

namespace gpu_checks {

void in_both_orders(const std::function<void()>& test) {
  test();
  test();
}

}  // namespace gpu_checks

int main(int argc, char** argv) {
  try {
    tiny_ortho::require_device(tiny_ortho::Device::cuda);
  } catch (const tiny_ortho::Error& error) {
    constexpr int skipped = 77;
    std::cout << "skipped: " << error.what() << '\n';
    return skipped;
  }
  return doctest::Context(argc, argv).run();
}
