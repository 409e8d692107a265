// Lesson 3. An op is a forward and a backward, side by side. The library's own are written so too.
#include "03_op.hpp"

// log(1 + eˣ), a smooth ReLU. Its slope is sigmoid(x).
Tensor softplus(const Tensor& x) {
  const Op op("softplus", {x});
  // The forward may be computed in any way that stays off the tape. This form cannot overflow.
  const Tensor values = x.detach();
  const Tensor y = relu(values) + log(1 + exp(-abs(values)));
  // The backward gets the gradient at the output, and gives that at each input.
  return op.finish(y, [in = op.save(x)](const Tensor& grad, const Needs&) -> Gradients {
    return {grad * sigmoid(*in)};
  });
}

// The commonest mistake: it gives the slope, but forgets to multiply by `grad`.
Tensor careless_sine(const Tensor& x) {
  const Op op("careless_sine", {x});
  return op.finish(sin(x.detach()), [in = op.save(x)](const Tensor&, const Needs&) -> Gradients {
    return {cos(*in)};
  });
}

void show_failure(const std::string& what, const std::function<void()>& attempt) try {
  attempt();
  throw std::logic_error(what + " should have failed");
} catch (const Error& error) {
  show(what, error.what());
}

int lesson() {
  const Tensor x = Tensor::from<float>({-2, 0.5, 100});
  show("softplus(x)", softplus(x));

  // gradcheck nudges each input in turn, in fp64, and compares what happens with the backward.
  gradcheck([](const std::vector<Tensor>& in) { return softplus(in[0]); }, {x});
  show("softplus", "its gradient is right");
  show_failure("careless_sine", [&] {
    gradcheck([](const std::vector<Tensor>& in) { return careless_sine(in[0]); }, {x});
  });

  // Written naively, e¹⁰⁰ overflows, and the gradient is 0 × infinity. NanCheck finds where.
  show_failure("the naive softplus", [&] {
    const NanCheck check;
    const Tensor leaf = clone(x).set_requires_grad();
    sum(log(1 + exp(leaf))).backward();
  });

  return exercise("03_op.hpp", [] {
    require_close(hypotenuse(full({1}, 3), full({1}, 4)), full({1}, 5));
    gradcheck([](const std::vector<Tensor>& in) { return hypotenuse(in[0], in[1]); },
              {randn({2, 3}), randn({3})});
  });
}

int main() { return run_lesson(lesson); }
