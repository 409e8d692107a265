// Trains a small network to tell horizontal stripes from vertical ones. It needs only the headers:
//   g++ -std=c++20 -O2 -Iinclude examples/first_network.cpp && ./a.out
#include <iostream>

#include "tiny_ortho/tiny_ortho.hpp"

using namespace tiny_ortho;

struct Net : nn::Module {
  nn::Conv2d& conv = add<nn::Conv2d>("conv", 1, 8, nn::Conv2dOptions{.size = 3, .bias = false});
  nn::BatchNorm& norm = add<nn::BatchNorm>("norm", 8);
  nn::Linear& head = add<nn::Linear>("head", 8, 2);

  Tensor forward(const Tensor& images) override {
    return head(global_avg_pool(conv_norm_act(images, conv, norm, {Activation::relu})));
  }
};

// Images are [batch, height, width, channels]. The first half have label 0, and the rest label 1.
Tensor stripes(Index half) {
  const Tensor horizontal = expand(randn({half, 12, 1, 1}), {half, 12, 12, 1});
  const Tensor vertical = expand(randn({half, 1, 12, 1}), {half, 12, 12, 1});
  return cat({horizontal, vertical}) + 0.3 * randn({2 * half, 12, 12, 1});
}

Tensor labels(Index half) { return greater(arange(2 * half), half - 1); }

int main() {
  Net net;
  optim::Adam adam(net.parameters(), {.lr = 0.02});
  for (int step = 0; step <= 100; ++step) {
    const Tensor loss = cross_entropy(net.forward(stripes(16)), labels(16));
    adam.zero_grad();
    loss.backward();
    adam.step();
    if (step % 25 == 0) std::cout << "step " << step << ": loss " << loss.item() << '\n';
  }

  net.eval();
  const NoGrad no_grad;
  const double accuracy = mean(equal(argmax(net.forward(stripes(100))), labels(100))).item();
  std::cout << "accuracy on new images: " << accuracy << '\n';
  return accuracy > 0.95 ? 0 : 1;
}
