// tiny-ortho export
#include <fmt/core.h>

#include "commands.hpp"
#include "console.hpp"
#include "locate.hpp"
#include "tiny_ortho/data/read.hpp"
#include "tiny_ortho/data/run_mark.hpp"
#include "tiny_ortho/eval/agreement.hpp"
#include "tiny_ortho/nn/quantise.hpp"
#include "tiny_ortho/train/assess.hpp"
#include "tiny_ortho/train/record.hpp"

namespace cli {
namespace {

using namespace tiny_ortho;

struct ExportRequest {
  std::string model, out, data, encoding;
  std::string precision = "bf16";
  Index calibration = 128;
  Index held_out = 500;
  std::optional<double> least_agreement;
};

// Without --data, a run's own images serve, if they are still there.
void take_runs_data(ExportRequest& request) {
  const std::filesystem::path model = request.model;
  const std::filesystem::path run = is_directory(model) ? model : model.parent_path();
  if (!request.data.empty() || !data::is_training_run(run)) return;
  const std::string config = read_file(run / "config.toml");
  if (const std::string data = train::recorded_text(config, "data"); std::filesystem::exists(data))
    request.data = data;
  if (request.encoding.empty()) request.encoding = train::recorded_text(config, "encoding");
}

struct Examples {
  std::unique_ptr<data::Inputs> inputs;
  std::vector<Index> calibration;
  std::vector<Index> held_out;
};

// The test split is held out if it is large enough. If not, a random half is.
Examples choose_examples(const Classifier& original, const ExportRequest& request) {
  data::ReadOptions reading{.use = data::Use::looking};
  if (!request.encoding.empty()) reading.encoding = request.encoding;
  std::vector<std::string> columns;
  for (const ScaledColumn& column : original.scaler().columns) columns.push_back(column.name);
  const data::Dataset all = original.reads_images()
                                ? data::read_dataset(request.data, reading)
                                : data::read_rows(request.data, columns, reading.encoding);
  require(all.read || !original.reads_images(), request.data, " has no column named 'file'");

  std::vector<Index> first;
  std::vector<Index> second;
  for (Index i = 0; i < std::ssize(all.samples); ++i)
    (all.samples[i].split == data::Split::test ? second : first).push_back(i);
  Random random(0);
  const bool calibrates = request.precision == "int8";
  constexpr std::size_t fewest = 10;
  if (std::min(first.size(), second.size()) < fewest) {
    first.insert(first.end(), second.begin(), second.end());
    random.shuffle(first);
    const Index share = calibrates ? std::min(request.calibration, std::ssize(first) / 2) : 0;
    second.assign(first.begin() + share, first.end());
    first.resize(share);
  }
  random.shuffle(first);
  random.shuffle(second);
  first.resize(calibrates ? std::min(request.calibration, std::ssize(first)) : 0);
  second.resize(std::min(request.held_out, std::ssize(second)));
  require(!calibrates || std::min(first.size(), second.size()) >= fewest, "int8 needs ", fewest,
          " images to calibrate on and ", fewest, " more to check, but ", request.data, " gives ",
          first.size(), " and ", second.size());

  Examples examples;
  for (Index i = 0; i < std::ssize(first) + std::ssize(second); ++i)
    (i < std::ssize(first) ? examples.calibration : examples.held_out).push_back(i);
  first.insert(first.end(), second.begin(), second.end());
  if (original.reads_images()) {
    examples.inputs = std::make_unique<data::FittedImages>(
        all.subset(first), original.preprocessing(),
        data::FittedImagesOptions{.on_progress = progress_bar("Reading images")});
  } else {
    examples.inputs = std::make_unique<data::ScaledRows>(all.subset(first), original.scaler());
  }
  return examples;
}

// Only where every sample's label is one of the model's classes.
void print_accuracies(const Classifier& model, const Examples& examples,
                      const std::vector<Prediction>& before, const std::vector<Prediction>& after) {
  const data::Dataset& dataset = examples.inputs->dataset();
  if (dataset.classes.names.empty()) return;
  const data::ClassFinder known(model.classes());
  double right_before = 0;
  double right_after = 0;
  for (std::size_t i = 0; i < before.size(); ++i) {
    const std::optional<Index> truth =
        known.find(dataset.classes.names[dataset.samples[examples.held_out[i]].label]);
    if (!truth) return;
    right_before += before[i].index == truth ? 1 : 0;
    right_after += after[i].index == truth ? 1 : 0;
  }
  const auto percent = 100 / static_cast<double>(before.size());
  fmt::print("  accuracy on them         {:.1f}%, from {:.1f}%\n", right_after * percent,
             right_before * percent);
}

void export_model(ExportRequest request, Device device) {
  const std::string& precision = request.precision;
  if (precision != "fp32" && precision != "bf16" && precision != "int8")
    throw Misuse("--precision: expected fp32, bf16 or int8, got '", precision, "'");
  const double least = request.least_agreement.value_or(0.95);
  if (least < 0 || least > 1) throw Misuse("--least-agreement: expected 0 to 1, got ", least);
  if (device != Device::cpu) throw Misuse("--device: export runs on the CPU");
  if (!std::filesystem::path(request.out).has_filename())
    throw Misuse("--out: expected a file's name, got '", request.out, "'");
  if (is_image_file(request.data))
    throw Misuse("--data: expected a folder or a table, but ", request.data, " is one image");
  require(!std::filesystem::exists(request.out), request.out, " exists already; choose a new name");

  const std::filesystem::path source = locate_model(request.model);
  const Classifier model = Classifier::load(source);
  require(!models::has_int8(model.model().state_dict()), request.model,
          " is in int8 already; export the model that it was made from");
  if (precision != "fp32") take_runs_data(request);
  if (precision == "int8" && request.data.empty())
    throw Misuse(
        "int8 is calibrated on images like those that it will meet; name some with --data");

  Examples examples;
  try {
    if (!request.data.empty()) examples = choose_examples(model, request);
  } catch (const Error& error) {
    throw Error(error.what(), "; --data names others to check on");
  }
  const auto answers = [&](const Classifier& of, const std::vector<Index>& samples,
                           const char* label) {
    return samples.empty()
               ? std::vector<Prediction>()
               : train::predict_samples(of, *examples.inputs, samples, progress_bar(label));
  };
  const std::vector<Prediction> before = answers(model, examples.held_out, "The original");
  if (precision == "int8") {
    const Index layers =
        nn::quantise(model.model(), [&] { answers(model, examples.calibration, "Calibrating"); });
    require(layers > 0, model.architecture(), " has no layer that int8 suits; use bf16");
    fmt::print("Layers in int8: {}, calibrated on {} samples\n", layers,
               examples.calibration.size());
  }

  // The file itself is checked, and gets its name only if it passes.
  DraftFile draft(request.out);
  model.save(draft.path(), precision == "bf16" ? DType::bf16 : DType::fp32);
  const std::vector<Prediction> after =
      answers(Classifier::load(draft.path()), examples.held_out, "The new one");
  if (!before.empty()) {
    const eval::ModelAgreement found = eval::compare_models(before, after);
    fmt::print("Beside the original, on {} held-out samples of {}:\n", before.size(), request.data);
    fmt::print("  the same label           {:.1f}%\n", 100 * found.same_label);
    if (before[0].status)
      fmt::print("  the same familiarity     {:.1f}%\n", 100 * found.same_familiarity);
    fmt::print("  probability that moved   {:.2f}% on average, {:.2f}% at most\n",
               100 * found.mean_shift, 100 * found.greatest_shift);
    print_accuracies(model, examples, before, after);
    require(found.reaches(least), "the ", precision, " model agrees with the original less than ",
            least, " of the time, in one of those ways, so nothing was written",
            precision == "int8" ? "; use bf16" : "");
  } else if (precision == "bf16") {
    fmt::print(stderr, "Note: with no --data, it was not compared with the original\n");
  }
  draft.publish();
  const auto megabytes = [](const std::filesystem::path& path) {
    return static_cast<double>(file_size(is_directory(path) ? path / "model.safetensors" : path)) /
           1e6;
  };
  fmt::print("Wrote {}: {:.2f} MB, from {:.2f} MB\n", request.out, megabytes(request.out),
             megabytes(source));
}

}  // namespace

Job export_command(const Command& command) {
  const auto request = std::make_shared<ExportRequest>();
  command.option("model", request->model, "A run's folder or model file, a timm folder or a hub id",
                 true);
  command.option("--out", request->out, "A new model file", true);
  command.option("--precision", request->precision,
                 "Of its weights: bf16, the default, int8 or fp32");
  command.option(
      "--data", request->data,
      "Images to calibrate and check on, as a folder or a table; by default the run's own");
  command.count("--calibration", request->calibration, 10, "The most images to calibrate on; 128");
  command.count("--held-out", request->held_out, 10, "The most other images to check on; 500");
  command.option("--least-agreement", request->least_agreement,
                 "Refuse a model that agrees with the original less than this; 0.95");
  command.option("--encoding", request->encoding, "A table's text encoding, such as windows-1252");
  return [request](const Hardware& hardware) { export_model(*request, hardware.device); };
}

}  // namespace cli
