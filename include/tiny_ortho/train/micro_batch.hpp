// Gradient accumulation: a batch goes through the model in pieces, whose gradients add up to the
// whole batch's. Memory then has to hold only one piece's activations.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "tiny_ortho/core/shape.hpp"

namespace tiny_ortho::train {

struct MicroBatch {
  struct Piece {
    Index first;
    Index count;
  };

  Index most = 0;  ///< the samples in one piece; 0 keeps each batch whole

  /// They are about equal. None has a single sample unless `most` is 1, for batch norm's sake.
  std::vector<Piece> pieces_of(Index samples) const {
    Index count = most == 0 ? 1 : ceil_div(samples, most);
    if (most > 1) count = std::min(count, std::max<Index>(samples / 2, 1));
    std::vector<Piece> pieces;
    for (Index i = 0; i < count; ++i)
      pieces.push_back({samples * i / count, samples * (i + 1) / count - samples * i / count});
    return pieces;
  }

  Index largest_piece_of(Index samples) const { return pieces_of(samples).back().count; }
};

inline std::string to_string(MicroBatch micro_batch) {
  return micro_batch.most == 0 ? "" : std::to_string(micro_batch.most);
}

}  // namespace tiny_ortho::train
