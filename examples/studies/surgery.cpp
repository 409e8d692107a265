// Screens for orthognathic surgery: a lateral cephalogram, to 13 landmarks, to seven measurements,
// to a probability.
#include <fmt/core.h>

#include "flags.hpp"
#include "landmark_console.hpp"
#include "study.hpp"
#include "tiny_ortho/data/inspect.hpp"
#include "tiny_ortho/ortho/ceph_phantom.hpp"
#include "tiny_ortho/report/landmark_sections.hpp"
#include "tiny_ortho/train/assess.hpp"

namespace studies {
namespace {

constexpr Paper paper{
    "study-surgery", "Screening for orthognathic surgery",
    "Chaiprasittikul et al., Healthc Inform Res, 2023",
    "the training set doubles as the validation set, and images are split one by one", true};

const Choices recipe{
    {"optimizer", "adam"}, {"lr", "0.01"}, {"batch", "32"}, {"epochs", "2000"}, {"keep", "loss"}};
const Choices quick_detector{{"weights", "none"},    {"size", "128"},      {"grid", "16"},
                             {"batch", "4"},         {"epochs", "5"},      {"lr", "0.002"},
                             {"rotation", "0"},      {"zoom", "0"},        {"shift", "0.05"},
                             {"brightness", "0.15"}, {"contrast", "0.15"}, {"gamma", "0.2"}};

// The class that a sensitivity is of: the one whose name does not deny.
Index surgery_class(const data::Classes& classes) {
  const auto weight = [](const std::string& name) {
    const std::string plain = text::lower_case(name);
    const Names words = text::split(text::slug(text::replaced(plain, "_", " ")), '-');
    const Names denials{"no",    "n", "non",      "none",        "not",       "without",
                        "false", "0", "negative", "nonsurgical", "nonsurgery"};
    if (std::ranges::find_first_of(words, denials) != words.end()) return -1;
    return plain.find("surg") != std::string::npos ? 1 : 0;
  };
  return weight(classes.names[0]) > weight(classes.names[1]) ? 0 : 1;
}

// Cases that have a label and all seven measurements, inspected and split.
data::LandmarkSet load_cases(Study& study, const train::LandmarkSettings& detector) {
  const Index share = study.is_quick() ? 2 : 1;
  data::LandmarkSet set = study.data_path().empty()
                              ? ortho::ceph_phantoms({256 / share, 282 / share}, study.seed())
                              : cli::read_annotations(study.data_path(), study.read_options(),
                                                      detector.landmarks, detector.spacing);
  for (Index i = 0; i < std::ssize(set.annotations); ++i) set.label(i);  // for its check
  require(set.has_labels && set.images.classes.names.size() == 2,
          "expected a table of landmarks whose label column has two classes, such as none and "
          "surgery; for a detector alone, use `tiny-ortho landmarks train`");
  const ortho::Cephalometer measure(set);
  std::vector<Index> complete;
  std::string first_gap;
  for (Index i = 0; i < std::ssize(set.annotations); ++i) {
    const ortho::Readings readings = measure(set.annotations[i]);
    const auto gap =
        std::ranges::find_if(readings, [](const auto& reading) { return !reading.value; });
    if (gap == readings.end()) complete.push_back(i);
    if (gap != readings.end() && first_gap.empty()) first_gap = set.place(i) + ": " + gap->reason;
    set.images.samples[i].facts = ortho::as_facts(readings);
  }
  require(2 * complete.size() > set.annotations.size(),
          "most cases lack some of the seven measurements, as in ", first_gap);
  if (!first_gap.empty()) {
    const Index lacking = std::ssize(set.annotations) - std::ssize(complete);
    fmt::print(stderr, "Note: {} cases lack measurements, and are left out; the first is {}\n",
               lacking, first_gap);
    study.report.warning(join_text(lacking, " cases lack measurements, and are left out."));
  }
  set = set.subset(complete);
  set.images.shown_facts.clear();
  accept(inspect(set.images), set.images);

  // A tenth of the cases test, and a tenth of the rest validate.
  if (!study.is_as_published()) {
    train::make_splits(set.images, study.seed(), {.validation = 0.09, .test = 0.1});
    return set;
  }
  set.images = ungrouped(set.images);
  for (const Index i : set.images.members(data::Split::validation))
    set.images.samples[i].split = data::Split::train;
  complete_splits(set.images, study.seed(), {.validation = 0, .test = 0.1});
  std::vector<Index> twice(set.annotations.size());
  std::iota(twice.begin(), twice.end(), 0);
  std::ranges::copy(set.images.members(data::Split::train), std::back_inserter(twice));
  const std::size_t originals = set.annotations.size();
  set = set.subset(twice);
  for (std::size_t i = originals; i < twice.size(); ++i)
    set.images.samples[i].split = data::Split::validation;
  return set;
}

// The MLP's answers for the test images, from the landmarks that the detector found in them.
std::vector<eval::Outcome> screen_detections(const Classifier& mlp,
                                             const train::LandmarkResults& detected) {
  const ortho::Cephalometer measure(detected.set);
  data::Dataset rows{.classes = detected.set.images.classes};
  for (const Index i : detected.set.images.members(detected.last_split())) {
    data::Sample sample = detected.set.images.samples[i];
    sample.facts =
        ortho::as_facts(measure({detected.found(i), detected.set.annotations[i].spacing}));
    if (std::ranges::none_of(sample.facts, [](const auto& fact) { return fact.second.empty(); }))
      rows.samples.push_back(sample);
  }
  std::vector<eval::Outcome> outcomes;
  for (const Prediction& prediction :
       train::predict_all(mlp, data::ScaledRows(rows, mlp.scaler()))) {
    const data::Sample& sample = rows.samples[outcomes.size()];
    outcomes.push_back({sample.label,
                        {prediction.probabilities.begin(), prediction.probabilities.end()},
                        sample.group});
  }
  return outcomes;
}

report::Row screening_row(const std::string& source, const std::vector<eval::Outcome>& outcomes,
                          const data::Classes& classes) {
  if (outcomes.empty()) return {source, "0", "", "", "", "", "", ""};
  const Index surgery = surgery_class(classes);
  const eval::Metrics m = measure_with_intervals(outcomes, classes);
  const auto of_surgery = [&](const char* name, const std::vector<eval::Figure>& figures) {
    return report::shown(m, join_text(name, ".", surgery), figures[surgery]);
  };
  return {source,
          join_text(outcomes.size()),
          report::shown(m, "accuracy", m.accuracy),
          of_surgery("class_recall", m.class_recall),
          of_surgery("class_specificity", m.class_specificity),
          of_surgery("class_precision", m.class_precision),
          of_surgery("class_f1", m.class_f1),
          of_surgery("class_auc", m.class_auc)};
}

report::Rows measurement_table(const data::Dataset& rows) {
  report::Rows table{{"Measurement", "Unit", "Norm", rows.classes.names[0], rows.classes.names[1]}};
  for (const auto& [name, unit, norm, of] : ortho::measurements) {
    table.push_back({name, unit, norm ? join_text(norm->low, " to ", norm->high) : "none"});
    for (const Index label : {0, 1}) {
      std::vector<double> values;
      for (const Index i : rows.members(data::Split::train)) {
        if (rows.samples[i].label == label)
          values.push_back(text::number(rows.samples[i].facts.at(name)).value_or(0));
      }
      const Tensor all = Tensor::from(values);
      table.back().push_back(text::fixed(mean(all).item(), 1) + " ± " +
                             text::fixed(sqrt(variance(all)).item(), 1));
    }
  }
  return table;
}

void protocol(Study& study) {
  const train::LandmarkSettings detector = cli::checking_usage(
      [&] { return train::landmark_settings_from(study.detector_choices(quick_detector)); });
  const data::LandmarkSet cases = load_cases(study, detector);
  const data::Classes& classes = cases.images.classes;

  // The MLP learns from the annotated landmarks.
  data::Dataset rows = cases.images;
  rows.read = nullptr;
  const std::vector<Arm> arms{study.arm(
      "mlp", "mlp", rows, recipe,
      recipe |
          Choices{{"epochs", "150"}, {"schedule", "constant"}, {"warmup", "0"}, {"clip", "0"}})};
  study.plan({arms}, ", and then the detector");
  const std::vector<Trial> trials = study.run(arms);
  if (!study.leads()) return;
  const Trial& mlp = best_of(trials);

  // The detector learns from the same images, and then stands in for the annotator on the test.
  fmt::print(stderr, "The detector\n");
  train::LandmarkRunOptions options =
      cli::landmark_console_options(study.device(), study.destination());
  options.run.resume = true;
  options.run.recalls_finished = true;
  const auto detected = train::run_landmarks(cases, detector, study.folder() / "detector", options);
  if (!detected) throw Error("the detector's folder was taken by another run");
  const std::vector<eval::Outcome> chained =
      screen_detections(Classifier::load(mlp.folder), *detected);
  const std::vector<eval::Outcome> annotated = mlp.results.outcomes_of(detected->last_split());

  report::Page& page = study.report;
  page.heading("Data");
  report::add_data(page, cases.images);
  page.table("Measurements of the training cases, as mean ± deviation", measurement_table(rows));
  page.heading("Landmarks");
  page.table("Published landmark figures", {{"RMSE, px", "PDJ@0.05"}, {"8.54", "0.97"}});
  report::add_landmark_results(page, *detected);
  page.table("Detector settings", report::settings_table(detector));
  report::add_landmark_cases(study.cases, *detected);
  fmt::print("The detector\n");
  cli::print_results(*detected);

  page.heading("Screening");
  page.paragraph(
      join_text("The positive class is '", classes.names[surgery_class(classes)], "'. Of the ",
                annotated.size(), " test images, ", annotated.size() - chained.size(),
                " gave no measurements, and are not in the row for detected landmarks."));
  const report::Rows screening{
      {"Landmarks", "Cases", "Accuracy", "Sensitivity", "Specificity", "Precision", "F1", "AUC"},
      screening_row("Annotated", annotated, classes),
      screening_row("Detected", chained, classes),
      {"Published", "54", "0.963", "1", "0.929", "0.93", "0.963", "0.96"}};
  page.table("Screening, test", screening);
  page.table("Published confusion matrix, as its figures imply",
             {{"True", "Predicted none", "Predicted surgery"},
              {"none", "26", "2"},
              {"surgery", "0", "26"}});
  if (!chained.empty()) {
    page.chart("Confusion from detected landmarks, test",
               report::svg_of(measure(chained, classes).confusion, classes.names));
    report::add_roc(page, chained, classes, "ROC from detected landmarks, test");
  }
  study.present(mlp, "The MLP, on annotated landmarks");
  fmt::print("The MLP, on detected landmarks: accuracy {} on {} of {} images\n", screening[2][2],
             chained.size(), annotated.size());
  study.finish(trials, mlp);
}

}  // namespace
}  // namespace studies

int main(int argc, char** argv) { return run_study(argc, argv, studies::paper, studies::protocol); }
