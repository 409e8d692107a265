// One step's worth of an operand in shared memory, and how a block copies it there.
#pragma once

#include <cstddef>

#include "conv_directions.cuh"

namespace tiny_ortho::cuda::convolution {

inline constexpr int block_threads = 128;

/// A cache line, which also spans the banks of shared memory.
inline constexpr int line_bytes = 128;
/// The values in a line. This is the depth that one step of the main loop covers.
template <class T>
inline constexpr int line = line_bytes / static_cast<int>(sizeof(T));

struct Spot {
  unsigned row, column;
};

/// One step of depth, for `Outer` rows of c (in a) or columns of c (in b). It keeps the orientation
/// that it has in global memory, cut into panels one line wide.
template <class T, int Outer, Depth Along>
struct SharedTile {
  using Value = T;
  static constexpr bool depth_is_across = Along == Depth::across;
  static constexpr int rows = depth_is_across ? Outer : line<T>;
  static constexpr int panels = depth_is_across ? 1 : Outer / line<T>;
  static constexpr int bytes = Outer * line_bytes;
  std::byte* start;

  static __device__ __forceinline__ Spot spot(unsigned outer, unsigned depth) {
    return depth_is_across ? Spot{outer, depth} : Spot{depth, outer};
  }

  /// The chunk at `own` + `shift`, where only `own` depends on the thread. The swizzle repeats
  /// every eight rows and every panel, so that much of `shift` is a constant, and needs no
  /// register.
  __device__ __forceinline__ T* at(Spot own, Spot shift) const {
    std::byte* own_chunk =
        start + offset(own.row + shift.row % 8, own.column + shift.column % line<T>);
    return reinterpret_cast<T*>(own_chunk +
                                offset(shift.row / 8 * 8, shift.column / line<T> * line<T>));
  }

 private:
  // The swizzle: each row permutes its eight chunks in its own way, so that eight chunks along a
  // row, or down a column, all lie in different banks.
  static __device__ __forceinline__ unsigned offset(unsigned row, unsigned column) {
    const unsigned in_line = column % line<T> * static_cast<unsigned>(sizeof(T));
    return ((column / line<T> * rows + row) * line_bytes + in_line) ^ (row % 8 * 16);
  }
};

/// Eight threads copy a line, so the block copies 16 rows of a panel at once.
template <class Tile, class View>
class TileLoader {
 public:
  using T = typename Tile::Value;

  __device__ __forceinline__ TileLoader(const T* source, const View& view, int first_outer)
      : source_(source), view_(view) {
#pragma unroll
    for (int i = 0; i < outer_count; ++i) {
      outer_[i] = Tile::depth_is_across ? view.row(first_outer + own().row + i * rows_at_once)
                                        : view.column(first_outer + own().column + i * line<T>);
    }
  }

  __device__ __forceinline__ void start_copies(Tile tile, int step) const {
    const int depth = step * line<T>;
#pragma unroll
    for (unsigned i = 0; i < passes; ++i) {
#pragma unroll
      for (unsigned j = 0; j < Tile::panels; ++j) {
        const Spot shift{i * rows_at_once, j * line<T>};
        const Place place = Tile::depth_is_across
                                ? outer_[i] + view_.column(depth + own().column)
                                : outer_[j] + view_.row(depth + own().row + shift.row);
        const bool inside = view_.bounds.hold(place);
        copy_async(tile.at(own(), shift), source_ + (inside ? place.offset : 0), inside);
      }
    }
  }

 private:
  static constexpr int rows_at_once = block_threads / 8;
  static constexpr int passes = Tile::rows / rows_at_once;
  static constexpr int outer_count = Tile::depth_is_across ? passes : Tile::panels;

  static __device__ __forceinline__ Spot own() {
    return {threadIdx.x / 8, threadIdx.x % 8 * chunk<T>};
  }

  const T* source_;
  View view_;
  Place outer_[outer_count];  // the part of each place that is the same in every step
};

}  // namespace tiny_ortho::cuda::convolution
