// The implicit matrix product. A Direction says where the operands lie, and an Engine multiplies.
// Each block makes one tile of one product, over one part of its depth.
#pragma once

#include "conv_epilogue.cuh"
#include "conv_tiles.cuh"

namespace tiny_ortho::cuda::convolution {

template <class T>
struct Operands {
  const T* a;
  const T* b;
  T* c;
  float* partials;  ///< [parts, count], in place of c if the depth is split
  int count;
  Finish<T> finish;
};

/// blockIdx.x is (group, row tile, phase, column tile), so that blocks which read the same pixels
/// run together and share them in cache. blockIdx.y is the part.
struct Tiling {
  Divisor row_tiles, phases, column_tiles, parts;
};

/// Shared memory is first a ring of stages, each a tile of a and one of b. Then it holds the sums.
template <class Engine, class Direction>
struct SharedLayout {
  using T = typename Engine::Value;
  using TileA = SharedTile<T, Engine::rows, Direction::a_depth>;
  using TileB = SharedTile<T, Engine::columns, Direction::b_depth>;
  static constexpr int stage_bytes = TileA::bytes + TileB::bytes;
  static constexpr int sums_pitch = Engine::columns + 8;  // moves each row to other banks
  static constexpr int bytes = Engine::stages * stage_bytes;
  static_assert(Engine::rows * sums_pitch * sizeof(float) <= bytes);

  static __device__ __forceinline__ TileA a(int stage) {
    return {shared_memory<std::byte>() + stage * stage_bytes};
  }
  static __device__ __forceinline__ TileB b(int stage) { return {a(stage).start + TileA::bytes}; }
};

/// The main loop, over steps [first, end). It works ahead at two levels: copies to shared memory
/// run whole steps ahead, and loads to registers run one slice ahead of the arithmetic.
template <class Shared, class Engine, class LoaderA, class LoaderB>
__device__ __forceinline__ void accumulate(Engine& engine, const LoaderA& a, const LoaderB& b,
                                           int first, int end) {
  constexpr int slices = line<typename Engine::Value> / Engine::slice_depth;
  constexpr int ahead = Engine::stages - 1;
#pragma unroll 1
  for (int stage = 0; stage < ahead; ++stage) {
    if (first + stage < end) {
      a.start_copies(Shared::a(stage), first + stage);
      b.start_copies(Shared::b(stage), first + stage);
    }
    commit_copies();  // even if empty, since a wait counts groups
  }
  wait_for_copies<ahead - 1>();
  __syncthreads();

  int reading = 0;
  int filling = ahead;
  typename Engine::Fragments fragments[2];
  Engine::load(fragments[0], Shared::a(reading), Shared::b(reading), 0);
  for (int step = first; step < end; ++step) {
#pragma unroll
    for (int slice = 0; slice < slices; ++slice) {
      const int next = (slice + 1) % slices;
      if (next == 0) {  // one barrier says that this stage is read, and that the next has arrived
        commit_copies();
        wait_for_copies<ahead - 1>();
        __syncthreads();
        filling = reading;
        reading = reading == ahead ? 0 : reading + 1;
      }
      Engine::load(fragments[next % 2], Shared::a(reading), Shared::b(reading),
                   next * Engine::slice_depth);
      if (step + ahead < end) {  // spread out, so that the arithmetic hides the addressing
        if (slice == 0) a.start_copies(Shared::a(filling), step + ahead);
        if (slice == 1) b.start_copies(Shared::b(filling), step + ahead);
      }
      engine.multiply(fragments[slice % 2]);
    }
  }
}

/// The sums pass through shared memory, so that neighbouring threads write neighbouring chunks.
template <class Direction, class Engine, class T, class View>
__device__ __forceinline__ void write_tile(const Engine& engine, const Operands<T>& operands,
                                           const View& c, int first_row, int first_column) {
  using Shared = SharedLayout<Engine, Direction>;
  auto* sums = shared_memory<float>();
  __syncthreads();
  engine.template store_sums<typename Shared::TileA, typename Shared::TileB>(sums,
                                                                             Shared::sums_pitch);
  __syncthreads();

  constexpr int threads_across = Engine::columns / chunk<T>;
  constexpr int threads_down = block_threads / threads_across;
  constexpr int rows_each = 4;
  const int column = threadIdx.x % threads_across * chunk<T>;
  const Place across = c.column(first_column + column);
  if (!c.bounds.hold(across)) return;
#pragma unroll 1
  for (int top = threadIdx.x / threads_across; top < Engine::rows;
       top += rows_each * threads_down) {
    Results<rows_each, chunk<T>> results;
#pragma unroll
    for (int i = 0; i < rows_each; ++i) {
      const int row = top + i * threads_down;
      results.sums[i] = Pack<float, chunk<T>>::load(sums + row * Shared::sums_pitch + column);
      results.locate(i, c, c.row(first_row + row) + across);
    }
    if (operands.partials != nullptr) {
      results.store(operands.partials + Index{blockIdx.y} * operands.count);
    } else {
      if constexpr (Direction::has_epilogue) {
        operands.finish.apply(results, c.origin + across.offset);
      }
      results.store(operands.c);
    }
  }
}

template <class Engine, class Direction>
__global__ void __launch_bounds__(block_threads, Engine::resident_blocks)
    conv_gemm(Direction direction, Operands<typename Engine::Value> operands, Tiling tiling) {
  using Shared = SharedLayout<Engine, Direction>;
  const auto [strip, column_tile] = tiling.column_tiles.divide(blockIdx.x);
  const auto [band, phase] = tiling.phases.divide(strip);
  const auto [group, row_tile] = tiling.row_tiles.divide(band);
  const int first_row = row_tile * Engine::rows;
  const int first_column = column_tile * Engine::columns;
  const auto product = direction.product(group, phase);

  const auto steps = static_cast<int>(ceil_div(product.depth, line<typename Engine::Value>));
  const int steps_each = tiling.parts.divide(steps + tiling.parts - 1).quotient;
  const int first_step = blockIdx.y * steps_each;

  const TileLoader<typename Shared::TileA, decltype(product.a)> a(operands.a, product.a, first_row);
  const TileLoader<typename Shared::TileB, decltype(product.b)> b(operands.b, product.b,
                                                                  first_column);
  Engine engine;
  accumulate<Shared>(engine, a, b, first_step, std::min(first_step + steps_each, steps));
  write_tile<Direction>(engine, operands, product.c, first_row, first_column);
}

}  // namespace tiny_ortho::cuda::convolution
