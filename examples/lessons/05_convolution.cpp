// Lesson 5. A convolution is one small linear layer, applied at every place in an image.
#include "05_convolution.hpp"

// The definition, for one channel and one filter. Images are [batch, height, width, channels], and
// filters are [filters, height, width, channels].
Tensor by_definition(const Tensor& image, const Tensor& filter) {
  const Index side = filter.size(1);
  const Index width = image.size(2);
  const Shape shape{1, image.size(1) - side + 1, width - side + 1, 1};
  const std::vector<float> pixels = image.to_vector();
  const std::vector<float> weights = filter.to_vector();
  std::vector<float> sums(shape.count());
  for (Index y = 0; y < shape[1]; ++y) {
    for (Index x = 0; x < shape[2]; ++x) {
      for (Index i = 0; i < side; ++i) {
        for (Index j = 0; j < side; ++j)
          sums[y * shape[2] + x] += pixels[(y + i) * width + x + j] * weights[i * side + j];
      }
    }
  }
  return Tensor::from(sums, shape);
}

int lesson() {
  // A bright bar on black, and Sobel's filter, which answers to a change from left to right.
  const Tensor bar = expand(Tensor::from<float>({0, 0, 1, 1, 1, 0, 0}, {1, 1, 7, 1}), {1, 4, 7, 1});
  const Tensor sobel = Tensor::from<float>({-1, 0, 1, -2, 0, 2, -1, 0, 1}, {1, 3, 3, 1});
  show("the bar's two edges", reshape(by_definition(bar, sobel), {2, 5}));
  require_close(conv2d(bar, sobel), by_definition(bar, sobel));

  // Padding keeps the size, a stride shrinks it, and each filter makes one channel.
  const Tensor photos = randn({8, 32, 32, 3});
  const Tensor filters = randn({16, 3, 3, 3});
  show("16 filters of 3×3 on [8, 32, 32, 3]", conv2d(photos, filters).shape());
  show("with a padding of 1", conv2d(photos, filters, {}, {.padding = 1}).shape());
  show("and a stride of 2", conv2d(photos, filters, {}, {.stride = 2, .padding = 1}).shape());

  // Nobody designs a network's filters. From examples of its work, this one finds Sobel's numbers.
  nn::Conv2d learner(1, 1, {.size = 3, .bias = false});
  optim::Sgd sgd(learner.parameters(), {.lr = 0.1});
  for (int step = 0; step < 100; ++step) {
    const Tensor noise = randn({4, 10, 10, 1});
    sgd.zero_grad();
    mse_loss(learner(noise), conv2d(noise, sobel)).backward();
    sgd.step();
  }
  show("the learned filter", reshape(learner.weight, {3, 3}));
  require_close(learner.weight, sobel);

  return exercise("05_convolution.hpp",
                  [&] { require_close(conv_by_matmul(photos, filters), conv2d(photos, filters)); });
}

int main() { return run_lesson(lesson); }
