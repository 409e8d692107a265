// Picks the tile for a shape, and into how many parts to split its depth, and launches that.
//
// Large tiles move the fewest bytes for their arithmetic, but a small batch has too few of them to
// fill the GPU. Splitting makes more blocks, but costs a second pass. A rough count of cycles
// weighs the two. It depends only on the shape and the card, so a rerun gives the same bits.
#pragma once

#include <limits>

#include "conv_cuda_cores.cuh"
#include "conv_gemm.cuh"
#include "conv_tensor_cores.cuh"
#include "kernels.hpp"

namespace tiny_ortho::cuda::convolution {

template <class Direction, class T>
struct Plan {
  void (*kernel)(Direction, Operands<T>, Tiling) = nullptr;
  int rows = 0, columns = 0, shared_bytes = 0;
  Index parts = 1;
  double cycles = std::numeric_limits<double>::infinity();

  Index tiles(const Sizes& sizes) const {
    return ceil_div(sizes.rows, rows) * ceil_div(sizes.columns, columns) * sizes.groups *
           sizes.phases;
  }

  /// Changes to this engine if it fits the card, and should be faster.
  template <class Engine>
  void consider(const Sizes& sizes) {
    // These are estimates from the hardware's rates, not measurements.
    constexpr double step_cycles =
        1.0 * Engine::rows * Engine::columns * line<T> / Engine::multiply_adds_per_cycle +
        1.5 * (Engine::rows + Engine::columns);       // arithmetic, and moving the operands
    constexpr double block_cycles = 2 * step_cycles;  // to fill the ring, and to write the tile
    constexpr double launch_cycles = 4000;
    constexpr double partials_per_cycle = 2;    // that one multiprocessor writes and reads back
    constexpr double lone_block_penalty = 0.5;  // in waves: with no neighbour, it hides no latency

    Plan other{conv_gemm<Engine, Direction>, Engine::rows, Engine::columns,
               SharedLayout<Engine, Direction>::bytes};
    if (other.shared_bytes > device_facts().shared_bytes) return;
    const Index processors = device_facts().multiprocessors;
    const Index steps = ceil_div(sizes.depth, line<T>);
    const double outputs = 1.0 * sizes.rows * sizes.columns * sizes.groups * sizes.phases;
    for (const Index blocks_each : {0, 1, 2, 3, 4, 6}) {
      other.parts = std::clamp<Index>(blocks_each * processors / other.tiles(sizes), 1, steps);
      const Index waves = ceil_div(other.tiles(sizes) * other.parts, processors);
      const bool ends_alone = waves % Engine::resident_blocks == 1;
      other.cycles = (waves + (ends_alone ? lone_block_penalty : 0)) *
                     (ceil_div(steps, other.parts) * step_cycles + block_cycles);
      if (other.parts > 1) {
        other.cycles += launch_cycles + other.parts * outputs / (partials_per_cycle * processors);
      }
      if (other.cycles < cycles) *this = other;
    }
  }
};

template <class Direction, class T>
Plan<Direction, T> best_plan(const Sizes& sizes) {
  Plan<Direction, T> plan;
  if constexpr (std::is_same_v<T, BFloat16>) {
    // A layer of 64 filters has few columns, or in its weight's gradient few rows.
    using Oblong = std::conditional_t<std::is_same_v<Direction, WeightGradient>,
                                      TensorCores<64, 128, 3>, TensorCores<128, 64, 3>>;
    plan.template consider<TensorCores<128, 128, 3>>(sizes);
    plan.template consider<Oblong>(sizes);
    plan.template consider<TensorCores<64, 64, 4>>(sizes);
  } else {
    plan.template consider<CudaCores<128, 64, 2>>(sizes);
    plan.template consider<CudaCores<64, 64, 3>>(sizes);
  }
  require(plan.kernel != nullptr, "conv2d: this GPU has too little shared memory");
  return plan;
}

/// c = a b, as `direction` sees them. All are aligned, with channels and filters in whole chunks.
template <class Direction>
void multiply(const Direction& direction, Tensor& c, const Tensor& a, const Tensor& b,
              const Epilogue& epilogue = {}) {
  with_float_type("conv2d", c.dtype(), [&]<class T>(T) {
    const Sizes sizes = direction.sizes();
    const auto plan = best_plan<Direction, T>(sizes);
    const auto parts = static_cast<int>(plan.parts);
    const int count = checked_count(c.count());
    Tensor partials = parts > 1 ? new_tensor({parts, count}) : Tensor();
    const auto finish = Finish<T>::of(epilogue);
    launch(
        plan.kernel,
        {dim3(checked_count(plan.tiles(sizes)), parts), block_threads, plan.shared_bytes},
        direction,
        Operands<T>{input<T>(a), input<T>(b), output<T>(c), output<float>(partials), count, finish},
        Tiling{Divisor(ceil_div(sizes.rows, plan.rows)), Divisor(sizes.phases),
               Divisor(ceil_div(sizes.columns, plan.columns)), Divisor(parts)});
    if (parts == 1) return;
    if constexpr (Direction::has_epilogue) {
      launch(conv_finish<T>, grid_for(count / chunk<T>), output<T>(c), input<float>(partials),
             parts, count, Divisor(sizes.groups * sizes.columns), finish);
    } else {
      sum_partials(c, partials);
    }
  });
}

}  // namespace tiny_ortho::cuda::convolution
