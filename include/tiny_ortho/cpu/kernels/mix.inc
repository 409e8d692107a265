// A sparse matrix times a dense one: the kernel behind ops/mix_rows.hpp.

inline void mix_rows(Tensor& out, const Tensor& x, const Tensor& starts, const Tensor& sources,
                     const Tensor& weights) {
  const Index channels = x.size(1);
  auto* results = out.mutable_data<Value>();
  const auto* rows = x.data<Value>();
  const auto* start = starts.data<Index>();
  const auto* source = sources.data<Index>();
  const auto* weight = weights.data<float>();
  parallel_ranges(
      out.size(0), channels * (1 + sources.count() / out.size(0)), [=](Index begin, Index end) {
        for (Index row = begin; row < end; ++row) {
          for_each_vector(
              channels, [=, terms = Range{start[row], start[row + 1]}](Index c, int count) {
                Vec sum;
                for (Index term = terms.begin; term < terms.end; ++term)
                  sum = fma(weight[term], load(rows + source[term] * channels + c, count), sum);
                store(results + row * channels + c, sum, count);
              });
        }
      });
}
