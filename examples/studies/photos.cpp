// Tells apart the standard views of facial photographs, and those of intraoral ones.
#include <fmt/core.h>

#include "study.hpp"
#include "tiny_ortho/ortho/photo_phantom.hpp"

namespace studies {
namespace {

namespace fs = std::filesystem;

constexpr Paper paper{"study-photos", "Sorting clinical photographs",
                      "Ryu et al., BMC Oral Health, 2022",
                      "augmented copies of one photograph fall into both training and validation"};

struct Kind {
  ortho::PhotoKind kind;
  std::string name;
  Choices published_accuracy;
  Choices published_success;
};

const Kind kinds[] = {
    {ortho::PhotoKind::facial,
     "facial",
     {{"train", "0.993"}, {"validation", "0.998"}, {"test", "0.980"}},
     {{"front", "0.97"}, {"smile", "0.97"}, {"three-quarter", "0.98"}, {"profile", "1.00"}}},
    {ortho::PhotoKind::intraoral,
     "intraoral",
     {{"train", "0.999"}, {"validation", "0.998"}, {"test", "0.980"}},
     {{"front", "0.94"},
      {"left", "0.98 with right"},
      {"right", "0.98 with left"},
      {"upper", "1.00"},
      {"lower", "1.00"}}}};

const Choices recipe = no_augmentation | Choices{{"size", "128"},
                                                 {"fit", "stretch"},
                                                 {"optimizer", "adam"},
                                                 {"lr", "0.001"},
                                                 {"batch", "32"}};
const Choices quickly{{"size", "48"}, {"epochs", "10"}};

// Never a flip: it would turn a left view into a right one. The blur is 5 pixels in 640.
Image varied(const Image& photo, Random random) {
  const Index width = std::min<Index>(photo.width(), 640);
  const Image small = resize(photo, width, ceil_div(photo.height() * width, photo.width()));
  return data::augment(small,
                       {.rotation = 8,
                        .zoom = 0.08,
                        .shift = 0.08,
                        .brightness = 0,
                        .contrast = 0,
                        .gamma = 0,
                        .shear = 0.08,
                        .blur = static_cast<double>(width) / 128},
                       random);
}

// DATA holds facial/ and intraoral/, each with class folders or a labels.csv. Or it is one kind
// alone.
std::optional<data::Dataset> photos_of(const Study& study, const Kind& kind) {
  const fs::path& root = study.data_path();
  const auto load = [&](const fs::path& path) {
    return study.load(!path.empty() && exists(path / "labels.csv") ? path / "labels.csv" : path,
                      [&] {
                        return ortho::photo_phantoms(kind.kind, study.is_quick() ? 100 : 450,
                                                     study.is_quick() ? 64 : 256, study.seed());
                      });
  };
  if (root.empty()) return load(root);
  if (exists(root / "facial") || exists(root / "intraoral")) {
    return exists(root / kind.name) ? std::optional(load(root / kind.name)) : std::nullopt;
  }
  const data::Dataset photos = load(root);
  const bool has_faces = data::find_class(photos.classes.names, "smile") ||
                         data::find_class(photos.classes.names, "profile");
  require(!has_faces || !data::find_class(photos.classes.names, "upper"), root.string(),
          " has both facial and intraoral views; put them in folders named facial and intraoral");
  return has_faces == (kind.kind == ortho::PhotoKind::facial) ? std::optional(photos)
                                                              : std::nullopt;
}

// A fifth of the patients test. Of the rest, a quarter validate, and each photograph to learn from
// gets seven copies. The paper makes the copies first.
data::Dataset split_and_enlarge(const Study& study, data::Dataset photos) {
  const std::vector<data::Change> seven(7, varied);
  complete_splits(photos, study.seed(), {.validation = 0, .test = 0.2});
  if (study.is_as_published()) photos = ungrouped(with_copies(photos, seven, study.seed()));
  train::make_splits(photos, study.seed(), {.validation = 0.25, .test = 0});
  return study.is_as_published() ? photos : with_copies(photos, seven, study.seed());
}

void report_kind(Study& study, const Kind& kind, const std::vector<Trial>& trials,
                 const Trial& chosen) {
  const train::Results& results = chosen.results;
  report::Rows accuracies{{"Split", "Accuracy"}};
  for (const data::Split split : data::all_splits) {
    if (results.dataset.members(split).empty()) continue;
    accuracies.push_back(
        {to_string(split),
         report::shown(measure(results.outcomes_of(split), results.dataset.classes).accuracy)});
  }
  report::Rows successes{{"View", "Success"}};
  const report::Rows recalls = report::recall_table({chosen});
  for (std::size_t c = 1; c < recalls[0].size(); ++c)
    successes.push_back({text::lower_case(recalls[0][c]), recalls[1][c]});

  const std::string subject = "The " + kind.name + " model";
  report::Page& page = study.report;
  page.heading(subject);
  report::add_data(page, results.dataset, subject + ", with its augmented copies");
  if (trials.size() > 1) report::add_comparison(page, trials, chosen, subject);
  page.table(subject + ". Accuracy",
             report::with_column(accuracies, "Published", kind.published_accuracy));
  page.table(subject + ". Success for each view",
             report::with_column(successes, "Published", kind.published_success));
  study.present(chosen, subject);
}

void protocol(Study& study) {
  std::vector<const Kind*> present;
  std::vector<std::vector<Arm>> arms;
  for (const Kind& kind : kinds) {
    const std::optional<data::Dataset> photos = photos_of(study, kind);
    if (!photos) continue;
    present.push_back(&kind);
    arms.emplace_back();
    const data::Dataset enlarged = split_and_enlarge(study, *photos);
    const Names own{"photo_cnn_" + kind.name};
    for (const std::string& model : study.models(own, own))
      arms.back().push_back(study.arm(model, model, enlarged, recipe, quickly));
  }
  study.plan(arms);

  std::vector<Trial> trials;
  Names sorters;
  for (std::size_t i = 0; i < present.size(); ++i) {
    trials = study.run(arms[i]);
    report_kind(study, *present[i], trials, best_of(trials));
    sorters.push_back((study.folder() / (present[i]->name + ".safetensors")).string());
    if (study.leads())
      write_file(sorters.back(), map_file(best_of(trials).folder / "model.safetensors").bytes);
  }
  fmt::print("To sort photographs: tiny-ortho sort FOLDER --models {} --out SORTED\n",
             text::listed(sorters, ","));
  study.finish(trials, best_of(trials));
}

}  // namespace
}  // namespace studies

int main(int argc, char** argv) { return run_study(argc, argv, studies::paper, studies::protocol); }
