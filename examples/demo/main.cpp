// Stages the midpalatal suture on synthetic slices: draws them, trains a small enhanced ViT from
// scratch, and tests it on slices that it has never seen. Usage: tiny-ortho-demo [SEED]
#include <fmt/core.h>

#include <charconv>
#include <cstdio>
#include <string_view>

#include "tiny_ortho/data/loader.hpp"
#include "tiny_ortho/data/split.hpp"
#include "tiny_ortho/eval/metrics.hpp"
#include "tiny_ortho/models/vit.hpp"
#include "tiny_ortho/ortho/suture_phantom.hpp"
#include "tiny_ortho/train/fit.hpp"

using namespace tiny_ortho;
using data::Split;

namespace {

constexpr Index size = 48;
constexpr Index epochs = 20;

void print_epoch(const train::History& history) {
  const train::Epoch& epoch = history.epochs.back();
  fmt::print(stderr, "Epoch {:>2}/{}  loss {:.3f}  validation accuracy {:5.1f}%\n", epoch.number,
             epochs, epoch.training.loss, 100 * epoch.validation.accuracy);
}

std::vector<eval::Outcome> predict(nn::Module& model, data::Loader& loader) {
  const NoGrad no_grad;
  std::vector<eval::Outcome> outcomes;
  for (const auto& [images, labels] : loader) {
    const Tensor probabilities = softmax(model.forward(images));
    for (Index i = 0; i < labels.size(0); ++i) {
      outcomes.push_back({slice(labels, 0, i, i + 1).item<Index>(),
                          slice(probabilities, 0, i, i + 1).to_vector<double>()});
    }
  }
  return outcomes;
}

void print_results(const data::Dataset& dataset, const std::vector<eval::Outcome>& outcomes) {
  const std::vector<std::string>& stages = dataset.classes.names;
  const std::vector<Index> held_out = dataset.members(Split::test);
  fmt::print("\nSome held-out phantoms\n{:<20} stage  predicted  probability\n", "");
  for (std::size_t i = 0; i < 10; ++i) {
    const eval::Outcome& outcome = outcomes[i];
    fmt::print("{:<20} {:>5} {:>10} {:>12.2f}\n", dataset.samples[held_out[i]].file,
               stages[outcome.label], stages[outcome.prediction()],
               outcome.probabilities[outcome.prediction()]);
  }
  const eval::Confusion confusion = measure(outcomes, dataset.classes).confusion;
  fmt::print("\nHeld-out accuracy: {:.1f}% ({} of {})\n",
             100 * confusion.correct() / confusion.total(), confusion.correct(), confusion.total());
  fmt::print("These images are synthetic, so that figure says nothing about patients.\n");
}

void demo(std::uint64_t seed) {
  fmt::print(stderr, "Drawing synthetic palate slices at suture stages A to E\n");
  data::Dataset dataset = ortho::suture_phantoms({.per_stage = 500, .size = size, .seed = seed});
  complete_splits(dataset, seed);
  const data::FittedImages images(dataset, {.width = size, .height = size});
  data::Loader training(images, Split::train, {.batch = 32, .seed = seed});
  data::Loader validation(images, Split::validation);
  data::Loader test(images, Split::test);

  manual_seed(seed);
  models::Vit model({.patch = 8, .width = 64, .depth = 3, .heads = 4, .enhanced = true},
                    {.classes = 5, .width = size, .height = size});
  train::fit(model, training, validation, {.epochs = epochs, .lr = 1e-3, .clip = 1, .seed = seed},
             {.on_epoch = print_epoch});
  print_results(dataset, predict(model, test));
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view argument = argc > 1 ? argv[1] : "0";
  std::uint64_t seed = 0;
  const auto [rest, failure] = std::from_chars(argument.begin(), argument.end(), seed);
  if (argc > 2 || failure != std::errc() || rest != argument.end()) {
    fmt::print(stderr, "Usage: tiny-ortho-demo [SEED]\n");
    return 2;
  }
  try {
    demo(seed);
  } catch (const std::exception& error) {
    fmt::print(stderr, "tiny-ortho-demo: {}\n", error.what());
    return 1;
  }
}
