// tiny-ortho evaluate
#include <fmt/format.h>

#include <set>

#include "commands.hpp"
#include "console.hpp"
#include "locate.hpp"
#include "tiny_ortho/report/sections.hpp"
#include "tiny_ortho/train/assess.hpp"
#include "tiny_ortho/train/run_folder.hpp"

namespace cli {

using namespace tiny_ortho;

namespace {

// An image that a run has seen gets the very same probabilities again.
Index count_seen(const train::Results& results, const std::filesystem::path& model) {
  const std::filesystem::path record =
      (is_directory(model) ? model : model.parent_path()) / "predictions.csv";
  if (!exists(record) || !results.dataset.read) return 0;
  const auto last_two_cells = [](const std::string& row) {
    return row.substr(row.rfind(',', row.rfind(',') - 1) + 1);
  };
  std::set<std::string> seen;
  for (const std::string& row : text::split(read_file(record), '\n')) {
    if (row.find(",train,") != std::string::npos || row.find(",validation,") != std::string::npos)
      seen.insert(last_two_cells(row));
  }
  return std::ranges::count_if(
      text::split(predictions_csv(results), '\n'),
      [&](const std::string& row) { return seen.contains(last_two_cells(row)); });
}

}  // namespace

Job evaluate_command(const Command& command) {
  struct Request {
    std::string model, data, out;
    data::ReadOptions reading{.use = data::Use::scoring};
  };
  const auto request = std::make_shared<Request>();
  command.option("model", request->model, "A run's folder or model file", true);
  command.option("data", request->data,
                 "Class folders or a table; only its test split, if it has one", true);
  command.option("--out", request->out, "A new folder for the results", true);
  command.table_columns(request->reading);
  return [request](const Hardware& hardware) {
    train::RunFolder folder(
        request->out,
        join_text(data::run_mark, "tiny-ortho evaluate MODEL DATA --out NEW_FOLDER\n",
                  train::record_line("model", request->model),
                  train::record_line("data", request->data)),
        false);
    const Classifier classifier = Classifier::load(locate_model(request->model));
    classifier.model().to(hardware.device);
    request->reading.classes = classifier.classes();
    request->reading.has_images = classifier.reads_images();
    const train::RunOptions console = console_options(hardware.device, {});
    const data::Dataset dataset = console.read(request->data, request->reading);
    train::Results results =
        train::evaluate(classifier, dataset, console.on_reading, console.on_predicting);

    for (const std::string& note : results.dataset.notes) fmt::print(stderr, "Note: {}\n", note);
    if (const Index seen = count_seen(results, request->model); seen > 0) {
      results.warning =
          join_text(seen, " of these ", results.outcomes.size(),
                    " images trained or validated this model, so the figures are too good.");
      fmt::print(stderr, "Warning: {}\n", results.warning);
    }
    folder.claim();
    write_file(folder.predictions(), predictions_csv(results));
    report::write_run(folder.path(), {}, classifier, results);
    folder.finish(metrics_json(results));
    fmt::print("Scored {} of {} samples\n", results.outcomes.size(), dataset.samples.size());
    print_results(results);
    fmt::print("The results are in {0}; open {0}/report.html\n", request->out);
  };
}

}  // namespace cli
