// Lesson 4. Layers, a loss and an optimiser: a network learns to tell two spirals apart.
#include <numbers>

#include "04_mlp.hpp"

// A module owns its parts. `add` names each, and lets parameters() find their weights.
struct Network : nn::Module {
  nn::Linear& first = add<nn::Linear>("first", 2, 32);
  nn::Linear& second = add<nn::Linear>("second", 32, 32);
  nn::Linear& head = add<nn::Linear>("head", 32, 2);

  // With no ReLU between them, three linear layers would be no better than one.
  Tensor forward(const Tensor& points) override { return head(relu(second(relu(first(points))))); }
};

// One point, (x, y), on the arm that each label names.
Tensor spirals(const Tensor& labels) {
  const Tensor radius = uniform(labels.shape(), 0.3, 3);
  const Tensor angle = 2 * radius + std::numbers::pi * to(labels, DType::fp32);
  return stack({radius * cos(angle), radius * sin(angle)}, 1) + 0.1 * randn({labels.count(), 2});
}

int lesson() {
  const Tensor labels = greater(arange(128), 63);
  Network network;
  for (const auto& [name, parameter] : network.named_parameters()) show(name, parameter.shape());

  optim::Adam adam(network.parameters(), {.lr = 0.01});
  for (int step = 0; step <= 400; ++step) {
    // The outputs are logits. The loss is -log of the probability that they give the true class.
    const Tensor loss = cross_entropy(network.forward(spirals(labels)), labels);
    adam.zero_grad();
    loss.backward();
    adam.step();
    if (step % 100 == 0) show(join_text("the loss at step ", step), loss.item());
  }

  network.eval();
  const NoGrad no_grad;
  const ActivationHook hook("second", [](const OpEvent& /*event*/, const Tensor& output) {
    show("the share of the second layer's units that fire", mean(greater(output, 0)).item());
  });
  const double score = accuracy(network.forward(spirals(labels)), labels);
  show("the accuracy on new points", score);
  require(score > 0.95, "the network should have learned the spirals");

  return exercise("04_mlp.hpp", [] {
    const Tensor logits = Tensor::from<float>({1, 2, 3, 1000, 990, 0}, {2, 3});
    const Tensor truth = Tensor::from<Index>({2, 1});
    require_close(my_cross_entropy(logits, truth), cross_entropy(logits, truth));
  });
}

int main() { return run_lesson(lesson); }
