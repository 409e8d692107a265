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

  void apply(float* out, const float* in, Index length) const {
    for_each_vector(length, [=, *this](Index i, int count) {
      Vec x = load(in + i, count);
      if (scale) {
        x = fma(x, load(scale + i, count), bias ? load(bias + i, count) : 0.0F);
      } else if (bias) {
        x = x + load(bias + i, count);
      }
      if (residual) x = x + load(residual + i, count);
      if (pre_activation) store(pre_activation + i, x, count);
      store(out + i, activate(act, x), count);
    });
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
