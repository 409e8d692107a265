// The last step of a product or a norm, done on each row while it is still in cache.

// An Epilogue's values. `residual` and `pre_activation` are laid out like the result.
struct Finish {
  const float* scale = nullptr;
  const float* bias = nullptr;
  const float* residual = nullptr;
  float* pre_activation = nullptr;
  Activation act = Activation::none;

  static Finish of(const Epilogue& epilogue, float* pre_activation = nullptr) {
    return {floats_of(epilogue.scale), floats_of(epilogue.bias), floats_of(epilogue.residual),
            pre_activation, epilogue.act};
  }

  // The same, for a result that starts `elements` further on and at channel `channel`.
  Finish shifted(Index elements, Index channel) const {
    const auto shift = [](auto* values, Index by) { return values ? values + by : nullptr; };
    return {shift(scale, channel), shift(bias, channel), shift(residual, elements),
            shift(pre_activation, elements), act};
  }

  bool does_anything() const { return scale || bias || residual || act != Activation::none; }

  // Finishes some `channels` of the rows that start at these offsets.
  void apply(float* out, const float* in, std::span<const Index> rows, Range channels) const {
    if (out == in && !does_anything()) return;
    using enum Activation;
    static constexpr std::array by_activation{&apply_with<none>, &apply_with<relu>,
                                              &apply_with<relu6>, &apply_with<gelu>,
                                              &apply_with<silu>};
    by_activation[static_cast<int>(act)](shifted(channels.begin, channels.begin),
                                         out + channels.begin, in + channels.begin, rows,
                                         channels.size());
  }

  template <Activation Act>
  [[gnu::flatten]] static void apply_with(const Finish& with, float* out, const float* in,
                                          std::span<const Index> rows, Index length) {
    const Finish own = with;  // a copy can stay in registers
    for (const Index row : rows) {
      for_each_vector(length, [&](Index i, int count) {
        Vec x = load(in + row + i, count);
        if (own.scale) {
          x = fma(x, load(own.scale + i, count), own.bias ? load(own.bias + i, count) : 0.0F);
        } else if (own.bias) {
          x = x + load(own.bias + i, count);
        }
        if (own.residual) x = x + load(own.residual + row + i, count);
        if (own.pre_activation) store(own.pre_activation + row + i, x, count);
        store(out + row + i, activate(Act, x), count);
      });
    }
  }
};

inline void bias_activation_backward(Tensor& grad_x, Tensor& grad_bias, const Tensor& grad,
                                     const Tensor& x, Activation act) {
  const Index channels = grad.size(-1);
  const Index rows = grad.count() / channels;
  if (act == Activation::none)
    return fold<Elementwise::add>(grad_bias,
                                  grad.as_strided({1, rows, channels}, {0, channels, 1}));
  const auto* grads = grad.data<float>();
  const auto* inputs = x.data<float>();
  auto* results = grad_x.mutable_data<float>();
  Tensor none;
  sum_two_over_rows(grad_bias, none, rows, channels, [=](Index row, float* sum, float* /*none*/) {
    for_each_vector(channels, [=](Index c, int count) {
      const Index at = row * channels + c;
      const Vec g = activate_backward(act, load(grads + at, count), load(inputs + at, count));
      store(results + at, g, count);
      add_to(sum + c, g, count);
    });
  });
}
