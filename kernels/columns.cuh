// The shape of every kernel that treats [rows, channels] channel by channel.
//
// A thread keeps the same few neighbouring channels, 16 bytes' worth, and walks down the rows. So
// it loads a bias or a mean once, sums down its columns in registers, and reads memory beside its
// neighbours.
#pragma once

#include <algorithm>
#include <bit>
#include <initializer_list>
#include <type_traits>

#include "launch.cuh"
#include "numbers.cuh"

namespace tiny_ortho::cuda {

/// For threads of N channels each. A block is [threads / across, across], and the grid is
/// [blocks of channels, slices of rows].
template <int N>
struct Columns {
  static constexpr int threads = 256;

  Index rows;
  Index channels;
  int across;
  int slices;

  Columns(Index row_count, Index channel_count) : rows(row_count), channels(channel_count) {
    const Index packs = channels / N;
    across = static_cast<int>(
        std::bit_ceil<unsigned>(std::min<Index>(packs, rows == 1 ? threads : warp_size)));
    const Index to_fill_the_gpu =
        ceil_div(Index{8} * device_facts().multiprocessors, ceil_div(packs, across));
    slices =
        static_cast<int>(std::min(to_fill_the_gpu, ceil_div(rows, Index{4} * threads / across)));
  }

  Grid grid(bool sums = false) const {
    return {dim3(ceil_div(channels / N, across), slices), threads,
            sums ? threads * N * static_cast<int>(sizeof(float)) : 0};
  }

  /// Room for `count` sums of each channel from each slice.
  Tensor new_partials(Index count) const { return new_tensor({slices, count * channels}); }

  /// This thread's first channel. A thread past the last gets no rows, and any channel that exists.
  __device__ __forceinline__ Index channel() const { return std::min(own_channel(), channels - N); }

  /// Calls `visit(row, offset)` for this thread's rows.
  template <class Visit>
  __device__ __forceinline__ void for_each_row(Visit visit) const {
    if (own_channel() >= channels) return;
    const int down = threads / across;
#pragma unroll 2
    for (Index row = blockIdx.y * down + threadIdx.x / across; row < rows; row += slices * down) {
      visit(row, row * channels + own_channel());
    }
  }

  /// Adds the threads' `sums` down the block, into sum `which` of the partials.
  __device__ __forceinline__ void write_sums(float* partials, int which,
                                             const Pack<float, N>& sums) const {
    auto* all = shared_memory<float>();
    sums.store(all + threadIdx.x * N);
    __syncthreads();
    for (int c = threadIdx.x; c < across * N; c += threads) {
      float total = 0;
      for (int i = c; i < threads * N; i += across * N) total += all[i];
      const Index at = Index{blockIdx.x} * across * N + c;
      if (at < channels) partials[(which * slices + blockIdx.y) * channels + at] = total;
    }
    __syncthreads();
  }

  /// This thread's part of a per-channel vector, or `otherwise` if there is none.
  __device__ __forceinline__ Pack<float, N> load(const float* values, float otherwise = 0) const {
    Pack<float, N> own;
#pragma unroll
    for (int i = 0; i < N; ++i) own[i] = values != nullptr ? values[channel() + i] : otherwise;
    return own;
  }

 private:
  __device__ __forceinline__ Index own_channel() const {
    return (Index{blockIdx.x} * across + threadIdx.x % across) * N;
  }
};

/// Calls `function(zero of the type, columns)`, with the widest threads that `tensors` allow. The
/// first of them gives the dtype and the shape, with channels last.
template <class Function>
void with_columns(const char* op, std::initializer_list<Tensor> tensors, const Function& function) {
  const Tensor& first = *tensors.begin();
  const Index channels = first.size(-1);
  with_float_type(op, first.dtype(), [&]<class T>(T zero) {
    constexpr int widest = 16 / sizeof(T);
    if (channels % widest == 0 && all_aligned(tensors)) {
      function(zero, Columns<widest>(first.count() / channels, channels));
    } else {
      function(zero, Columns<1>(first.count() / channels, channels));
    }
  });
}

}  // namespace tiny_ortho::cuda
