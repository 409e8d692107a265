// A sparse matrix times a tensor's rows. Its backward is the same op with the transposed matrix.
#pragma once

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "tiny_ortho/ops/views.hpp"

namespace tiny_ortho {

/// A sparse matrix, built row by row. Row i has the terms from starts[i] to starts[i + 1].
struct RowMix {
  std::vector<Index> starts{0};
  std::vector<Index> sources;
  std::vector<double> weights;

  void add(Index source, double weight) {
    if (weight == 0) return;
    sources.push_back(source);
    weights.push_back(weight);
  }
  void end_row() { starts.push_back(std::ssize(sources)); }
  Index rows() const { return std::ssize(starts) - 1; }

  /// By a counting sort, which keeps the terms of each new row in a fixed order.
  RowMix transposed(Index columns) const {
    RowMix other{std::vector<Index>(columns + 1), sources, weights};
    for (const Index source : sources) ++other.starts[source + 1];
    std::partial_sum(other.starts.begin(), other.starts.end(), other.starts.begin());
    std::vector<Index> next = other.starts;
    for (Index row = 0; row < rows(); ++row) {
      for (Index term = starts[row]; term < starts[row + 1]; ++term) {
        const Index place = next[sources[term]]++;
        other.sources[place] = row;
        other.weights[place] = weights[term];
      }
    }
    return other;
  }
};

/// result[i] = the sum of weight × x[source] over the terms of row i, for x as [rows, channels].
inline Tensor mix_rows(const Tensor& x, RowMix terms) {
  const Op op("mix_rows", {x});
  require(x.rank() == 2 && is_floating(x.dtype()),
          "mix_rows: expected floats as [rows, channels], got ", x.dtype(), " ", x.shape());
  require(std::ranges::all_of(terms.sources,
                              [rows = x.size(0)](Index i) { return i >= 0 && i < rows; }),
          "mix_rows: a source is outside the ", x.size(0), " rows");
  const auto beside_x = [&](const auto& values, DType dtype) {
    using Element = std::decay_t<decltype(values[0])>;
    return raw::copy(Tensor::borrow(values.data(), Shape{std::ssize(values)}, dtype_of<Element>()),
                     dtype, x.device());
  };
  Tensor y = op.empty({terms.rows(), x.size(1)}, x.dtype());
  launch(&Backend::mix_rows, y, raw::dense(x, x.dtype()), beside_x(terms.starts, DType::int64),
         beside_x(terms.sources, DType::int64), beside_x(terms.weights, accumulator_of(x.dtype())));
  return op.finish(
      y,
      [terms = std::move(terms), rows = x.size(0)](const Tensor& grad, const Needs&) -> Gradients {
        return {mix_rows(grad, terms.transposed(rows))};
      });
}

/// Those rows of x, [rows, ...], in this order. Unlike index_select, it moves whole vectors.
inline Tensor take_rows(const Tensor& x, const std::vector<Index>& rows) {
  RowMix terms;
  for (const Index row : rows) {
    terms.add(row, 1);
    terms.end_row();
  }
  const Tensor table = reshape(x, {x.size(0), x.shape().without(0).count()});
  return reshape(mix_rows(table, std::move(terms)), x.shape().with(0, std::ssize(rows)));
}

}  // namespace tiny_ortho
