// tiny-ortho predict
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "images.hpp"
#include "locate.hpp"
#include "tiny_ortho/data/label_table.hpp"
#include "tiny_ortho/train/assess.hpp"

namespace cli {
namespace {

using namespace tiny_ortho;

struct PredictRequest {
  std::string model;
  std::vector<std::string> inputs;
  std::string encoding = "UTF-8";
  bool json = false;
};

void print_prediction(const std::string& file, const Prediction& prediction,
                      const Classifier& classifier, bool json) {
  const std::string status = prediction.status ? to_string(*prediction.status) : "";
  if (!json) {
    return fmt::print("{}\t{}\t{:.4f}{}{}\n", file, prediction.label,
                      prediction.probabilities[prediction.index], status.empty() ? "" : "\t",
                      status);
  }
  nlohmann::ordered_json line = {{"file", file}, {"label", prediction.label}};
  for (std::size_t i = 0; i < classifier.classes().size(); ++i) {
    line["probabilities"][classifier.classes()[i]] = prediction.probabilities[i];
  }
  line["logits"] = prediction.logits;
  if (!status.empty()) line["status"] = status;
  // A file's name need not be UTF-8, as JSON must be.
  fmt::print("{}\n", line.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

void predict_rows(const Classifier& classifier, const std::string& table,
                  const PredictRequest& request) {
  std::vector<std::string> columns;
  for (const ScaledColumn& column : classifier.scaler().columns) columns.push_back(column.name);
  const data::ScaledRows rows(data::read_rows(table, columns, request.encoding),
                              classifier.scaler());
  const std::vector<Prediction> predictions = train::predict_all(classifier, rows);
  for (std::size_t i = 0; i < predictions.size(); ++i) {
    const std::string& row = rows.dataset().samples[i].file;
    print_prediction(request.inputs.size() > 1 ? join_text(table, ", ", row) : row, predictions[i],
                     classifier, request.json);
  }
}

// A table stands for the images that it lists, each cropped as it says.
void predict_listed(const Classifier& classifier, const std::string& table,
                    const PredictRequest& request) {
  const data::FittedImages images(
      data::read_label_table(table, {.use = data::Use::looking, .encoding = request.encoding}),
      classifier.preprocessing());
  require(static_cast<bool>(images.dataset().read), table, " has no column named 'file'");
  const std::vector<Prediction> predictions = train::predict_all(classifier, images);
  for (std::size_t i = 0; i < predictions.size(); ++i) {
    print_prediction(images.dataset().samples[i].file, predictions[i], classifier, request.json);
  }
}

void predict(const PredictRequest& request, Device device) {
  const std::vector<std::string> files = image_files(request.inputs);
  const Classifier classifier = Classifier::load(locate_model(request.model));
  classifier.model().to(device);
  require(classifier.reads_images() || files.empty(), request.model,
          " reads rows of a .csv table, not images");
  for (const std::string& input : request.inputs) {
    if (is_table(input))
      (classifier.reads_images() ? predict_listed : predict_rows)(classifier, input, request);
  }
  const auto classify = [&](const std::vector<std::size_t>& places,
                            const std::vector<Image>& images) {
    const std::vector<Prediction> predictions = classifier.predict(images);
    for (std::size_t i = 0; i < places.size(); ++i)
      print_prediction(files[places[i]], predictions[i], classifier, request.json);
  };
  require_all_read(for_each_batch(files, classify), files);
}

}  // namespace

Job predict_command(const Command& command) {
  const auto request = std::make_shared<PredictRequest>();
  command.option("model", request->model, "A run's folder or model file, a timm folder or a hub id",
                 true);
  command.list("inputs", request->inputs, "Image files, folders of them, or tables");
  command.flag("--json", request->json, "One JSON object for each image, with every class");
  command.option("--encoding", request->encoding, "A table's text encoding, such as windows-1252");
  return [request](const Hardware& hardware) { predict(*request, hardware.device); };
}

}  // namespace cli
