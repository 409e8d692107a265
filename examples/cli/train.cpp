// tiny-ortho train
#include <fmt/format.h>

#include <algorithm>

#include "commands.hpp"
#include "locate.hpp"
#include "progress.hpp"
#include "tiny_ortho/train/run.hpp"

namespace cli {
namespace {

using namespace tiny_ortho;

void print_dataset(const data::Dataset& dataset) {
  for (const std::string& note : dataset.notes) fmt::print(stderr, "Note: {}\n", note);
  fmt::print(stderr, "Classes: {} ({})\n", fmt::join(dataset.classes.names, ", "),
             dataset.classes.ordered ? "in this order" : "unordered; --classes gives an order");
  for (const data::Split split : {data::Split::train, data::Split::validation, data::Split::test}) {
    fmt::print(stderr, "  {:<10} {:>6} images: {}\n", to_string(split),
               dataset.members(split).size(), fmt::join(dataset.class_counts(split), ", "));
  }
}

void print_epoch(const train::History& history, Index epochs, const ProgressBar& bar) {
  const auto& [number, lr, training, validation] = history.epochs.back();
  fmt::print(stderr,
             "Epoch {:>2}/{}  train loss {:.4f} ({:.1f}%)  validation loss {:.4f} ({:.1f}%){}{}\n",
             number, epochs, training.loss, 100 * training.accuracy, validation.loss,
             100 * validation.accuracy, number < epochs ? "  " + bar.time_left() + " left" : "",
             history.epochs_since_best() == 0 ? "  (best so far)" : "");
}

void print_results(const train::Results& results) {
  const auto row = [&](const char* name, eval::Figure eval::Metrics::*figure) {
    const auto text = [](eval::Figure value) {
      return value ? fmt::format("{:.4f}", *value) : "-";
    };
    fmt::print("{:<16} {:>10} {:>8}\n", name, text(results.validation.*figure),
               text(results.test ? (*results.test).*figure : std::nullopt));
  };
  fmt::print("Kept epoch {} of {}\n", results.history.best().number, results.history.epochs.size());
  fmt::print("{:<16} {:>10} {:>8}\n", "", "validation", "test");
  row("accuracy", &eval::Metrics::accuracy);
  row("macro F1", &eval::Metrics::macro_f1);
  row("macro AUC", &eval::Metrics::macro_auc);
  row("kappa", &eval::Metrics::kappa);
  row("quadratic kappa", &eval::Metrics::kappa_quadratic);
}

}  // namespace

void train(const TrainRequest& request, Device device) {
  const train::Settings& settings = request.settings;
  ProgressBar reading;
  ProgressBar training;
  ProgressBar predicting;

  train::RunOptions options{.resume = request.resume, .device = device, .locate = locate};
  options.on_reading = [&](Index done, Index total) {
    reading.show("Reading images", done, total);
  };
  options.on_dataset = [&](const data::Dataset& dataset) {
    print_dataset(dataset);
    fmt::print(stderr, "Training {} from {} with {} at a rate of {}, in batches of {}\n",
               settings.model, settings.weights == "none" ? "random weights" : settings.weights,
               settings.training.optimizer, settings.training.lr, settings.batch);
  };
  options.on_step = [&](const train::Progress& at) {
    training.show(fmt::format("Epoch {:>2}/{}  loss {:.4f}", at.epoch, at.epochs, at.loss),
                  (at.epoch - 1) * at.steps + at.step, at.epochs * at.steps);
  };
  options.on_epoch = [&](const train::History& history) {
    training.clear();
    print_epoch(history, settings.training.epochs, training);
  };
  options.on_predicting = [&](Index done, Index total) {
    predicting.show("Predicting", done, total);
  };

  if (const std::optional<train::Results> results = train::run(settings, request.out, options)) {
    print_results(*results);
    fmt::print("The model and its results are in {}\n", request.out);
  } else {
    fmt::print("The run in {} has finished already\n", request.out);
  }
}

}  // namespace cli
