// Classifies the molar relation in photographs of the bite, with tuned settings and learned
// augmentation.
#include <fmt/core.h>

#include "flags.hpp"
#include "search_console.hpp"
#include "study.hpp"
#include "tiny_ortho/ortho/angle_phantom.hpp"

namespace studies {
namespace {

constexpr Paper paper{
    .program = "study-angle",
    .title = "Angle classification of intraoral photographs",
    .citation = "Cejudo Grano de Oro et al., Diagnostics, 2022",
    .flaw =
        "every trial is scored on test, splits go image by image, and one policy serves every fold",
    .has_searches = true};

const Choices recipe{{"size", "256"},   {"fit", "stretch"}, {"optimizer", "adam"},
                     {"lr", "0.00001"}, {"batch", "8"},     {"balance", "weights"},
                     {"patience", "5"}, {"keep", "loss"},   {"policy", "none"}};
const Choices quickly{{"size", "32"}, {"epochs", "8"}, {"batch", "16"}};

const Names published_policy_search{"epochs=25",         "batch=8",         "lr=0.00001",
                                    "critic-lr=0.00001", "sub-policies=40", "stages=4",
                                    "chunks=4",          "task-weight=0.1", "ranges=wide"};
const Names quick_policy_search{"epochs=20", "critic-width=8"};

// The user's settings change the paper's one by one.
std::string policy_search_of(const Study& study) {
  Names all = study.is_quick() ? quick_policy_search : published_policy_search;
  all.push_back(study.tried("policy-search", {all.back()}).front());
  return text::listed(all, "\n");
}

train::Variations search_space(const Study& study) {
  return cli::checking_usage([&] {
    return train::parse_variations(
        {"lr=" + study.tried("lr", {"1e-6..1e-2"}, {"1e-4..1e-2"}).front(),
         "batch=" + study.tried("batch", {"8,16,32,64"}).front()});
  });
}

void protocol(Study& study) {
  const train::RunFolder& folder = study.experiment().folder();
  if (folder.is_finished())
    return fmt::print("The study in {} has finished already\n", folder.path().string());
  const Names models = study.models({"resnet18"}, {"photo_cnn_intraoral"});
  if (models.size() > 1) throw cli::Misuse("--models: this study takes one");
  if (study.tried("policy", {""}) != Names{""})
    throw cli::Misuse(
        "--policy: this study learns its own; `tiny-ortho cross-validate` takes yours");
  data::Dataset photos = study.load(study.data_path(), [&] {
    return study.is_quick() ? ortho::angle_phantoms({180, 312, 120}, 48, study.seed())
                            : ortho::angle_phantoms({605, 1038, 408}, 256, study.seed());
  });
  if (study.is_as_published()) photos = ungrouped(photos);
  const std::vector<data::Dataset> folds =
      make_folds(pooled(photos, true), study.folds(10, 3), study.seed());
  train::make_splits(photos, study.seed(), {.validation = 0.1, .test = 0.1});

  const auto arm = [&](const std::string& name, const Choices& own) {
    return study.arm(name, models[0], photos, recipe, quickly, own);
  };
  const train::Variations space = search_space(study);
  std::vector<train::Candidate> candidates;
  for (const Choices& point : random_draws(space, study.trials(50, 8),
                                           data::random_for(data::Purpose::tuning, study.seed()))) {
    candidates.push_back({point, arm("", point | Choices{{"policy", "none"}}).settings});
  }
  const Arm searching =
      arm("learned policy", {{"policy", "search"}, {"policy-search", policy_search_of(study)}});
  std::vector<Arm> arms{arm("no augmentation", {{"policy", "none"}}), searching};
  study.plan({on_each_fold(arms, folds)}, ", besides the searches");

  report::Page& page = study.report;
  page.heading("Data");
  report::add_data(page, photos);
  page.heading("Stage 1: the learning rate and the batch size");
  cli::run_tuning(study.experiment(), candidates, space, photos,
                  {.scores_test = study.is_as_published()}, page);
  page.table(
      "Published figures of the best trials",
      {{"lr", "batch", "Accuracy", "F1", "Sensitivity", "Specificity"},
       {"1e-6 to 3e-6", "8", "0.63 to 0.64", "0.61 to 0.62", "0.59 to 0.65", "0.80 to 0.81"}});

  page.heading("Stage 2: Faster AutoAugment");
  if (study.leads()) {
    cli::run_policy_search(
        searching,
        train::policy_search_from(train::parse_choices(searching.settings.policy_search)),
        study.experiment(), page, study.cases);
  }
  page.paragraph(
      "The published policy keeps horizontal flips, mirrored shifts, dropout, blur and changes of "
      "intensity, and drops vertical flips.");

  page.heading("Stage 3: the policy against none");
  page.paragraph(study.is_as_published()
                     ? "Every fold replays the policy of stage 2."
                     : "Each fold searches a policy of its own, in its own training images.");
  if (study.is_as_published())
    arms[1] = arm(searching.name, {{"policy", absolute(folder.policy()).string()}});
  const train::CrossValidation all = collect_folds(arms, study.run_all(on_each_fold(arms, folds)));
  if (!study.leads()) return;
  cli::present_folds(all, page);
  page.paragraph(
      "The published policy adds 5 to 10% to every figure, with p below 0.05. Classes I and II are "
      "confused most.");
  write_file(study.folder() / "cross_validation.json", metrics_json(all));

  std::vector<Trial> first_folds;
  for (const train::FoldedArm& each : all.arms) first_folds.push_back(each.folds.front());
  const Trial& chosen = best_of(first_folds);
  page.heading("The first fold's better model, by validation");
  study.present(chosen, chosen.name);
  study.finish(first_folds, chosen);
  folder.tidy();
}

}  // namespace
}  // namespace studies

int main(int argc, char** argv) { return run_study(argc, argv, studies::paper, studies::protocol); }
