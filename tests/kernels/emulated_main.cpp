// Runs the tests of the CUDA back end on the host emulator.
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>

#include "cuda_host/emulator.hpp"
#include "tiny_ortho/core/scopes.hpp"

namespace gpu_checks {

void in_both_orders(const std::function<void()>& test) {
  for (const bool backwards : {false, true}) {
    const tiny_ortho::detail::Scoped<bool> order(cuda_host::runs_backwards, backwards);
    test();
  }
}

}  // namespace gpu_checks
