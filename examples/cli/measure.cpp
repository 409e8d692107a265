// tiny-ortho measure
#include <fmt/format.h>

#include "commands.hpp"
#include "landmark_console.hpp"
#include "locate.hpp"
#include "tiny_ortho/models/classifier.hpp"
#include "tiny_ortho/ortho/cephalometry.hpp"

namespace cli {
namespace {

using namespace tiny_ortho;
using Cells = std::vector<std::string>;

struct MeasureRequest {
  std::string points, screen;
  data::ReadOptions reading{.use = data::Use::looking};
  Cells landmarks;
  std::optional<double> spacing;
  bool cvm = false;
  bool for_training = false;
};

Classifier screening_model(const std::string& source) {
  Classifier model = Classifier::load(locate_model(source));
  require(!model.reads_images(), source,
          " reads images; --screen takes an MLP that learned from measurements");
  for (const ScaledColumn& column : model.scaler().columns) {
    require(std::ranges::count(ortho::measurements, column.name, &ortho::Measurement::name) > 0,
            source, " reads '", column.name,
            "', which is not a measurement; train it on the output of `measure --for-training`");
  }
  return model;
}

// Its prediction, and each class's probability. They are empty unless it has all that it reads.
Cells screen(const Classifier& model, const ortho::Readings& readings) {
  const auto facts = ortho::as_facts(readings);
  const auto is_missing = [&](const ScaledColumn& column) { return facts.at(column.name).empty(); };
  if (std::ranges::any_of(model.scaler().columns, is_missing))
    return Cells(model.classes().size() + 2);
  std::vector<float> row(model.scaler().inputs());
  model.scaler().write(facts, row);
  const Prediction prediction =
      model.predict_inputs(Tensor::from(row, {1, std::ssize(row)})).front();
  Cells cells{text::csv_cell(prediction.label),
              prediction.status ? to_string(*prediction.status) : ""};
  for (const float probability : prediction.probabilities)
    cells.push_back(fmt::format("{:.4f}", probability));
  return cells;
}

// Measurements with one reason share it.
std::string reasons_of(const ortho::Readings& readings) {
  std::map<std::string, Cells> lacking;
  for (std::size_t i = 0; i < readings.size(); ++i) {
    if (!readings[i].value) lacking[readings[i].reason].emplace_back(ortho::measurements[i].name);
  }
  Cells reasons;
  for (const auto& [reason, names] : lacking)
    reasons.push_back(text::listed(names, " ") + ": " + reason);
  return text::csv_cell(text::listed(reasons, "; "));
}

std::string value_cell(const ortho::Reading& reading) {
  return reading.value ? fmt::format("{:.4f}", *reading.value) : "";
}

// An image that is at hand can show that the points are in another image's pixels.
void check_against_images(const data::LandmarkSet& set) {
  parallel_for(std::ssize(set.annotations), [&](Index i) {
    Image image;
    try {
      image = set.images.read(i);
    } catch (const Error&) {
      return;  // measuring needs only the points
    }
    set.check_points_inside(i, &image);
  });
}

void print_for_training(const data::LandmarkSet& set, const ortho::Cephalometer& measure) {
  require(set.has_labels, "--for-training needs a table with a label column");
  const data::Dataset& images = set.images;
  const bool has_splits = images.members(data::Split::train).size() < images.samples.size();
  std::string table = join_text("file,label", images.knows_patients() ? ",patient" : "",
                                has_splits ? ",split" : "");
  for (const ortho::Measurement& measurement : ortho::measurements)
    table += join_text(",", measurement.name);
  for (Index i = 0; i < std::ssize(images.samples); ++i) {
    const data::Sample& sample = images.samples[i];
    const ortho::Readings readings = measure(set.annotations[i]);
    const std::string& label = set.label(i);
    require(reasons_of(readings).empty(), set.place(i), ": ", reasons_of(readings));
    table += "\n" + text::csv_cell(sample.file, "./") + "," + text::csv_cell(label);
    if (images.knows_patients()) table += "," + (sample.patient.empty() ? "NA" : sample.patient);
    if (has_splits) table += join_text(",", sample.split);
    for (const ortho::Reading& reading : readings) table += "," + value_cell(reading);
  }
  fmt::print("{}\n", table);
}

void print_measurements(const data::LandmarkSet& set, const ortho::Cephalometer& measure,
                        const std::optional<Classifier>& model) {
  Cells header{"file"};
  for (const auto& [name, unit, norm, of] : ortho::measurements) {
    header.emplace_back(name);
    if (norm) header.push_back(join_text(name, "_norm"));
  }
  if (model) {
    header.insert(header.end(), {"screening", "status"});
    for (const std::string& name : model->classes()) header.push_back(text::csv_cell("p_" + name));
  }
  fmt::print("{},note\n", fmt::join(header, ","));

  Cells refused;
  for (Index row = 0; row < std::ssize(set.annotations); ++row) {
    const ortho::Readings readings = measure(set.annotations[row]);
    Cells cells{text::csv_cell(set.images.samples[row].file, "./")};
    for (std::size_t i = 0; i < readings.size(); ++i) {
      cells.push_back(value_cell(readings[i]));
      if (const auto& norm = ortho::measurements[i].norm)
        cells.push_back(fmt::format("[{} to {}]", norm->low, norm->high));
    }
    const Cells screened = model ? screen(*model, readings) : Cells();
    if (model && screened.back().empty()) refused.push_back(set.place(row));
    cells.insert(cells.end(), screened.begin(), screened.end());
    fmt::print("{},{}\n", fmt::join(cells, ","), reasons_of(readings));
  }
  if (!refused.empty())
    throw Error(refused[0], ": it lacks measurements, so it was not screened; in all, ",
                refused.size(), " of ", set.annotations.size(), " rows were not");
}

void measure(const MeasureRequest& request) {
  if (request.cvm + request.for_training + !request.screen.empty() > 1)
    throw Misuse("give only one of --cvm, --screen and --for-training");
  if (request.cvm) return print_cvm_stages(request.points, request.reading.encoding);
  if (request.spacing)
    checking_usage([&] { return data::checked_spacing(*request.spacing, "--spacing"); });
  const data::LandmarkSet set = read_annotations(request.points, request.reading, request.landmarks,
                                                 request.spacing.value_or(0));
  const ortho::Cephalometer cephalometer(set);
  require(cephalometer.knows_any(), request.points,
          " has none of the landmarks that are measured, such as A, B and N; it has ",
          text::listed(set.names), ". For vertebrae, add --cvm");
  check_against_images(set);
  if (request.for_training) return print_for_training(set, cephalometer);
  print_measurements(
      set, cephalometer,
      request.screen.empty() ? std::nullopt : std::optional(screening_model(request.screen)));
}

}  // namespace

Job measure_command(const Command& command) {
  const auto request = std::make_shared<MeasureRequest>();
  command.option("points", request->points,
                 "A table with file, NAME_x and NAME_y; a COCO file; or a folder of LabelMe files",
                 true);
  command.option("--spacing", request->spacing,
                 "Millimetres for each pixel, if no table or DICOM file gives them");
  command.list("--landmarks", request->landmarks, "Read only these, as A,B,C", ',');
  command.option("--screen", request->screen, "An MLP's run or model file: add its probabilities");
  command.flag("--for-training", request->for_training,
               "Print a table on which `train --model mlp` makes such a model");
  command.flag("--cvm", request->cvm,
               "In place of these, give the stage of cervical vertebral maturation");
  command.option("--label", request->reading.label,
                 "The table's column of labels, if it is not named label");
  command.option("--encoding", request->reading.encoding,
                 "The table's text encoding, such as windows-1252");
  return [request](const Hardware& /*hardware*/) { measure(*request); };
}

}  // namespace cli
