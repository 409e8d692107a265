// Linked statically, where a linker drops whatever nothing names, every model must still learn.
#include <cmath>
#include <iostream>
#include <string_view>

#include "tiny_ortho/tiny_ortho.hpp"

using namespace tiny_ortho;

int main() try {
  for (const models::Architecture& architecture : models::all()) {
    // The smallest size that suits them all but Inception.
    const Index side = architecture.name == std::string_view("inception_v3") ? 75 : 32;
    const models::Options options{.classes = 2, .width = side, .height = side};
    const auto model = architecture.create(options);
    Tensor loss =
        cross_entropy(model->forward(uniform(architecture.input_shape(2, options))), arange(2));
    loss.backward();
    std::cout << architecture.name << ": " << loss.item() << '\n';
    if (!std::isfinite(loss.item())) return 1;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
