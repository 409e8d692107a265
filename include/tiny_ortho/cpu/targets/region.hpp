// A target region compiles the code inside it for one instruction set, with no compiler flags.
// Every header that the kernels need is included here, outside any region, so that code shared
// with the rest of the program never gains instructions that the processor may lack.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <numbers>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#ifdef __x86_64__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "tiny_ortho/core/backend.hpp"
#include "tiny_ortho/core/derived.hpp"
#include "tiny_ortho/core/linkage.hpp"
#include "tiny_ortho/cpu/buffers.hpp"
#include "tiny_ortho/cpu/dispatch.hpp"
#include "tiny_ortho/cpu/int8_product.hpp"
#include "tiny_ortho/cpu/lookahead.hpp"
#include "tiny_ortho/cpu/matrix.hpp"
#include "tiny_ortho/cpu/plain.hpp"
#include "tiny_ortho/cpu/product_plan.hpp"
#include "tiny_ortho/cpu/rows.hpp"
#include "tiny_ortho/cpu/thread_pool.hpp"
#include "tiny_ortho/cpu/windows.hpp"

#define TINY_ORTHO_PRAGMA(...) _Pragma(#__VA_ARGS__)

// clang-format off
#ifdef __clang__
#define TINY_ORTHO_BEGIN_TARGET(features) \
  TINY_ORTHO_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define TINY_ORTHO_END_TARGET TINY_ORTHO_PRAGMA(clang attribute pop)
#else
#define TINY_ORTHO_BEGIN_TARGET(features) \
  TINY_ORTHO_PRAGMA(GCC push_options) TINY_ORTHO_PRAGMA(GCC target(features))
#define TINY_ORTHO_END_TARGET TINY_ORTHO_PRAGMA(GCC pop_options)
#endif
// clang-format on
