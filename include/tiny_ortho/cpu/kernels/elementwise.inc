// One formula over whole tensors.

// A step is 1, or 0 for a value that is broadcast along the row.
template <Elementwise F>
void elementwise_row(float* out, const float* a, Index a_step, const float* b, Index b_step,
                     Index length) {
  for_each_vector(length, [=](Index i, int count) {
    const Vec left = a_step != 0 ? load(a + i, count) : *a;
    const Vec right = b_step != 0 ? load(b + i, count) : *b;
    store(out + i, evaluate<F>(left, right), count);
  });
}

template <int... F>
auto elementwise_row_for(Elementwise function, std::integer_sequence<int, F...> /*functions*/) {
  static constexpr std::array rows{&elementwise_row<Elementwise{F}>...};
  return rows[static_cast<int>(function)];
}

inline void elementwise(Tensor& out, Elementwise function, const Tensor& a, const Tensor& b) {
  const Rows<3> rows(out.shape(), {out.strides(), a.strides(), b.strides()});
  if (rows.step(1) > 1) return elementwise(out, function, plain::converted(a, DType::fp32), b);
  if (rows.step(2) > 1) return elementwise(out, function, a, plain::converted(b, DType::fp32));

  const auto row = elementwise_row_for(
      function, std::make_integer_sequence<int, static_cast<int>(Elementwise::count)>());
  auto* result = out.mutable_data<float>();
  const auto* left = a.data<float>();
  const auto* right = b.data<float>();
  rows.visit_in_parallel([&](const auto& at, Index length) {
    row(result + at[0], left + at[1], rows.step(1), right + at[2], rows.step(2), length);
  });
}
