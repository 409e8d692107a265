// Stages the midpalatal suture on synthetic slices: draws them, trains a small enhanced ViT from
// scratch, tests it on slices that it has never seen, and writes a report.
// Usage: tiny-ortho-demo [SEED]
#include <fmt/core.h>

#include <cstdio>
#include <filesystem>

#include "tiny_ortho/ortho/suture_phantom.hpp"
#include "tiny_ortho/report/sections.hpp"
#include "tiny_ortho/train/run.hpp"

using namespace tiny_ortho;

namespace {

void print_epoch(const train::History& history) {
  const train::Epoch& epoch = history.epochs.back();
  fmt::print(stderr, "Epoch {:>2}  loss {:.3f}  validation accuracy {:5.1f}%\n", epoch.number,
             epoch.training.loss, 100 * epoch.validation.accuracy);
}

void print_results(const train::Results& results) {
  const std::vector<std::string>& stages = results.dataset.classes.names;
  const std::vector<Index> held_out = results.dataset.members(data::Split::test);
  fmt::print("\nSome held-out phantoms\n{:<20} stage  predicted  probability\n", "");
  for (const Index i : std::span(held_out).first(10)) {
    const eval::Outcome& outcome = results.outcomes[i];
    fmt::print("{:<20} {:>5} {:>10} {:>12.2f}\n", results.dataset.samples[i].file,
               stages[outcome.label], stages[outcome.prediction()],
               outcome.probabilities[outcome.prediction()]);
  }
  const eval::Confusion confusion = results.test.value_or(eval::Metrics()).confusion;
  fmt::print("\nHeld-out accuracy: {:.1f}% ({} of {})\n",
             100 * confusion.correct() / confusion.total(), confusion.correct(), confusion.total());
  fmt::print("These images are synthetic, so that figure says nothing about patients.\n");
}

void demo(std::uint64_t seed) {
  train::Settings settings = train::default_settings(models::enhanced_vit_mini_patch8_48);
  settings.data = "phantoms";
  settings.training.clip = 1;
  settings.training.seed = seed;

  train::RunOptions options{.on_epoch = print_epoch, .on_results = report::write_run};
  options.read = [seed](const auto& /*path*/, const auto& /*how*/) {
    fmt::print(stderr, "Drawing synthetic palate slices at suture stages A to E\n");
    return ortho::suture_phantoms({.per_stage = 500, .size = 48, .seed = seed});
  };
  std::filesystem::path folder = "runs/demo";
  for (int number = 2; exists(folder); ++number) folder = join_text("runs/demo-", number);

  if (const std::optional<train::Results> results = train::run(settings, folder, options))
    print_results(*results);
  fmt::print("Open the report: {}\n", absolute(folder / "report.html").string());
}

}  // namespace

int main(int argc, char** argv) {
  const auto seed = text::number<std::uint64_t>(argc > 1 ? argv[1] : "0");
  if (argc > 2 || !seed) {
    fmt::print(stderr, "Usage: tiny-ortho-demo [SEED]\n");
    return 2;
  }
  try {
    demo(*seed);
  } catch (const std::exception& error) {
    fmt::print(stderr, "tiny-ortho-demo: {}\n", error.what());
    return 1;
  }
}
