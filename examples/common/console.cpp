#include "console.hpp"

#include <fmt/format.h>

#include <memory>

#include "locate.hpp"
#include "progress.hpp"
#include "ranks.hpp"
#include "tiny_ortho/data/read.hpp"
#include "tiny_ortho/report/sections.hpp"

namespace cli {

using namespace tiny_ortho;

data::OnProgress progress_bar(const std::string& label) {
  return [label, bar = std::make_shared<ProgressBar>()](Index done, Index total) {
    bar->show(label, done, total);
  };
}

void print_dataset(const data::Dataset& dataset) {
  for (const std::string& note : dataset.notes) fmt::print(stderr, "Note: {}\n", note);
  fmt::print(stderr, "Classes: {} ({})\n", fmt::join(dataset.classes.names, ", "),
             dataset.classes.ordered ? "in this order" : "unordered; --classes gives an order");
  for (const data::Split split : data::all_splits) {
    fmt::print(stderr, "  {:<10} {:>6} {}: {}\n", to_string(split), dataset.members(split).size(),
               dataset.read ? "images" : "rows", fmt::join(dataset.class_counts(split), ", "));
  }
}

void print_results(const train::Results& results) {
  if (!results.history.epochs.empty()) {
    fmt::print("Kept epoch {} of {}\n", results.history.best().number,
               results.history.epochs.size());
  }
  const eval::Metrics validation = results.validation.value_or(eval::Metrics());
  const eval::Metrics test = results.test.value_or(eval::Metrics());
  const auto shown = [](eval::Figure value) { return value ? fmt::format("{:.4f}", *value) : "-"; };
  fmt::print("{:<18} {:>10} {:>8}  95% interval\n", "", "validation", "test");
  for (const auto& [name, title, field] : eval::overall_figures) {
    const auto interval = test.intervals.find(name);
    fmt::print(
        "{:<18} {:>10} {:>8}{}\n", name, shown(validation.*field), shown(test.*field),
        interval == test.intervals.end()
            ? ""
            : fmt::format("  {:.4f} to {:.4f}", interval->second.low, interval->second.high));
  }
}

void announce_run(Index number, Index total, const std::string& name) {
  fmt::print(stderr, "{}Run {} of {}: {}\n", line_start(), number, total, name);
}

train::RunOptions console_options(Device device, const Destination& destination,
                                  bool is_one_of_many) {
  struct Training {
    ProgressBar bar;
    Index epochs = 0;
  };
  const auto training = std::make_shared<Training>();
  train::RunOptions options{
      .resume = destination.resume, .device = device, .locate = locate, .read = data::read_dataset};
  options.on_reading = progress_bar("Reading images");
  options.on_dataset = [=](const data::Dataset& dataset) {
    training->bar.restart();
    if (!is_one_of_many) print_dataset(dataset);
  };
  options.on_step = [=](const train::Progress& at) {
    training->epochs = at.epochs;
    training->bar.show(fmt::format("Epoch {:>2}/{}  loss {:.4f}", at.epoch, at.epochs, at.loss),
                       (at.epoch - 1) * at.steps + at.step, at.epochs * at.steps);
  };
  options.on_epoch = [=](const train::History& history) {
    const auto& [number, lr, learned, validation] = history.epochs.back();
    if (training->epochs == 0) return;  // it was resumed after this epoch's last step
    if (is_one_of_many || number % ceil_div(training->epochs, 100) != 0) return;
    training->bar.clear();
    print_progress(fmt::format(
        "Epoch {:>2}/{}  train loss {:.4f} ({:.1f}%)  validation loss {:.4f} ({:.1f}%){}{}\n",
        number, training->epochs, learned.loss, 100 * learned.accuracy, validation.loss,
        100 * validation.accuracy,
        number < training->epochs ? "  " + training->bar.time_left() + " left" : "",
        history.epochs_since_best() == 0 ? "  (best so far)" : ""));
  };
  options.on_predicting = [=, show = progress_bar("Predicting")](Index done, Index total) {
    training->bar.clear();
    show(done, total);
  };
  options.on_policy_step = [=](const train::Progress& at) {
    training->bar.show(fmt::format("Policy search, epoch {:>2}/{}", at.epoch, at.epochs),
                       (at.epoch - 1) * at.steps + at.step, at.epochs * at.steps);
  };
  options.on_results = report::write_run;
  options.team = &team();
  options.save_every = destination.save_every;
  return options;
}

}  // namespace cli
