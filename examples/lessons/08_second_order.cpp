// Lesson 8. A backward is made of ops, so it can go on the tape too, and have a gradient itself.
#include "08_second_order.hpp"

Tensor slope_of(const Tensor& y, const Tensor& x) {
  // Unlike backward(), grad() hands the gradient over. create_graph records how it was computed.
  return grad(sum(y), {x}, {.create_graph = true})[0];
}

int lesson() {
  const Tensor x = Tensor::from<float>({1, 2, 3}).set_requires_grad();
  const Tensor slope = slope_of(pow(x, 3), x);
  show("the slope of x³, 3 x²", slope);
  show("the slope of that, 6 x", slope_of(slope, x));

  // Newton's method divides the slope by the curvature. eˣ - 2 x is lowest at log 2 = 0.6931.
  Tensor guess = zeros({});
  for (int step = 1; step <= 4; ++step) {
    guess = guess.detach().set_requires_grad();
    const Tensor first = slope_of(exp(guess) - 2 * guess, guess);
    guess = guess - first / slope_of(first, guess);
    show(join_text("Newton's step ", step), guess.item());
  }

  // A loss may hold a gradient. This network never sees a value of the sine: it is only told that
  // its slope must be the cosine, and that it starts at 0. A GAN's gradient penalty works so too.
  nn::Sequential network;
  network.append<nn::Linear>(1, 32);
  network.append<nn::Function>(gelu);
  network.append<nn::Linear>(32, 1);
  optim::Adam adam(network.parameters(), {.lr = 0.02});
  optim::Schedule schedule(adam, {.decay = optim::Decay::cosine, .steps = 1000});
  for (int step = 0; step < 1000; ++step) {
    const Tensor t = uniform({64, 1}, -3, 3).set_requires_grad();
    const Tensor loss =
        mse_loss(slope_of(network(t), t), cos(t.detach())) + sum(square(network(zeros({1, 1}))));
    adam.zero_grad();
    loss.backward();
    adam.step();
    schedule.step();
  }
  const Tensor t = Tensor::from<float>({-2, -1, 1, 2}, {4, 1});
  show("the network at -2, -1, 1 and 2", flatten(network(t)));
  show("the sine there", flatten(sin(t)));
  require_close(network(t), sin(t), 0.05);

  return exercise("08_second_order.hpp", [] {
    // The Hessian of (Σ x)³ has 6 Σ x everywhere.
    const auto cube_of_sum = [](const Tensor& at) { return pow(sum(at), 3); };
    require_close(
        hessian_times(cube_of_sum, Tensor::from<float>({1, 2}), Tensor::from<float>({1, 4})),
        full({2}, 90));
  });
}

int main() { return run_lesson(lesson); }
