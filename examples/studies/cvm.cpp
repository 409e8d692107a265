// Stages cervical vertebral maturation, CS1 to CS6, in a crop of C2 to C4 from a lateral
// cephalogram.
#include "study.hpp"
#include "tiny_ortho/ortho/cvm_phantom.hpp"
#include "tiny_ortho/ortho/cvm_rater.hpp"

namespace studies {
namespace {

constexpr Paper paper{"study-cvm", "Cervical vertebral maturation",
                      "Mohammad-Rahimi et al., Korean J Orthod, 2022",
                      "the model is chosen for its test accuracy, and images are split one by one"};

const Names compared{"resnet101",       "resnet18",    "resnet50",        "resnet152",
                     "vgg19",           "densenet121", "resnext50_32x4d", "resnext101_32x8d",
                     "mobilenetv2_100", "inception_v3"};

// clang-format off
struct Published {
  Choices accuracy;  // validation / test
  report::Rows classes;
  report::Rows agreement;
};

const Published six_stages{
    {{"resnet101", "0.6263 / 0.6162"}, {"resnet18", "0.5455 / 0.4444"}, {"resnet50", "0.6566 / 0.5051"},
     {"resnet152", "0.6263 / 0.4545"}, {"vgg19", "0.6364 / 0.5960"}, {"densenet121", "0.6465 / 0.5960"},
     {"resnext50_32x4d", "0.6566 / 0.5556"}, {"resnext101_32x8d", "0.6869 / 0.5253"},
     {"mobilenetv2_100", "0.6566 / 0.4849"}, {"inception_v3", "0.5455 / 0.5152"}},
    {{"Class", "train", "validation", "test"},
     {"CS1", "84/72/78", "60/60/60", "60/60/60"}, {"CS2", "52/58/55", "55/60/57", "64/70/67"},
     {"CS3", "64/61/62", "50/67/57", "25/33/29"}, {"CS4", "75/80/77", "67/72/69", "52/60/56"},
     {"CS5", "69/71/70", "65/57/61", "67/57/61"}, {"CS6", "83/81/82", "65/61/63", "88/78/82"}},
    {{"Between", "Agreement", "Kappa", "Weighted kappa"},
     {"rater 1 and rater 2", "0.6060", "0.50", "0.70"}, {"model and rater 1", "0.5353", "0.40", "0.65"},
     {"model and rater 2", "0.4848", "0.34", "0.59"}}};

const Published three_phases{
    {{"resnet101", "0.7576 / 0.8283"}, {"resnet18", "0.8283 / 0.6465"}, {"resnet50", "0.8283 / 0.7980"},
     {"resnet152", "0.7778 / 0.7071"}, {"vgg19", "0.8283 / 0.7980"}, {"densenet121", "0.8283 / 0.7879"},
     {"resnext50_32x4d", "0.8283 / 0.6566"}, {"resnext101_32x8d", "0.8384 / 0.7475"},
     {"mobilenetv2_100", "0.8384 / 0.7879"}, {"inception_v3", "0.7778 / 0.6970"}},
    {{"Class", "train", "validation", "test"},
     {"pre-pubertal", "97/95/99", "78/93/85", "59/87/70"}, {"growth spurt", "90/87/94", "82/58/68", "82/29/43"},
     {"post-pubertal", "94/99/88", "85/94/89", "80/100/89"}},
    {{"Between", "Agreement", "Kappa", "Weighted kappa"},
     {"rater 1 and rater 2", "0.7373", "0.59", "0.66"}, {"model and rater 1", "0.6868", "0.47", "0.61"},
     {"model and rater 2", "0.5959", "0.40", "0.53"}}};
// clang-format on

const Choices recipe =
    no_augmentation | Choices{{"size", "224"},           {"inner-size", "75x110"},
                              {"fit", "stretch"},        {"trainable", "head+norms"},
                              {"balance", "oversample"}, {"weight-decay", "0.0001"}};
const Choices quickly{{"size", "32x48"}, {"inner-size", "32x48"}, {"epochs", "6"}};

// Each step happens to half of the copies. The trim leaves 60×100 of the 75×110 pixels.
Image varied(const Image& crop, Random random) {
  const data::Augmentation most{.rotation = 20,
                                .zoom = {0.8, 1.1},
                                .shift = 0.1,
                                .brightness = 0.2,
                                .contrast = 0.2,
                                .gamma = 0,
                                .saturation = 0.2,
                                .hue = 0.05,
                                .trim_width = 15.0 / 75,
                                .trim_height = 10.0 / 110,
                                .noise = 0.02,
                                .chance = 0.5};
  return augment(resize(crop, 75, 110), most, random);
}

// CS1 and CS2 come before the growth spurt, and CS5 and CS6 after it. A cohort may lack a stage, so
// the names' numbers count. Names without such numbers are taken in order from CS1.
std::vector<Index> phases_of(const data::Classes& stages) {
  std::vector<Index> phases;
  for (const std::string& name : stages.names) {
    const auto digit = std::ranges::find_if(name, text::is_digit);
    if (digit != name.end() && *digit >= '1' && *digit <= '6') phases.push_back((*digit - '1') / 2);
  }
  if (phases.size() < stages.names.size()) phases = {0, 0, 1, 1, 2, 2};
  phases.resize(std::min(phases.size(), stages.names.size()));
  require(stages.ordered && phases.size() == stages.names.size() &&
              std::set(phases.begin(), phases.end()).size() == 3,
          "expected the stages CS1 to CS6, with at least one of each pair, got ",
          text::listed(stages.names), "; --classes gives an order");
  return phases;
}

const Trial& report_task(Study& study, const std::string& task, const std::vector<Trial>& trials,
                         const Published& published) {
  const Trial& chosen =
      best_of(trials, study.is_as_published() ? data::Split::test : data::Split::validation);
  const train::Results& results = chosen.results;
  report::Page& page = study.report;
  page.heading(task);
  page.paragraph("The published accuracies are for validation and then test.");
  report::add_comparison(page, trials, chosen, task, published.accuracy);
  study.present(chosen, task + ", " + chosen.name);
  for (const data::Split split : {data::Split::train, data::Split::validation}) {
    page.table(join_text(task, ". Each class, ", split),
               report::class_table(measure(results.outcomes_of(split), results.dataset.classes),
                                   results.dataset.classes));
  }
  page.table(task + ". Published precision/recall/F1 of ResNet-101, in percent", published.classes);
  page.table(task + ". Published agreement, test", published.agreement);
  return chosen;
}

void protocol(Study& study) {
  // The data: hand crops, of which a ninth validate and a ninth test.
  data::Dataset crops = ortho::with_cvm_rule(study.load(study.data_path(), [&] {
    const Index share = study.is_quick() ? 2 : 1;
    const std::vector<Index> counts{53 / share,  101 / share, 83 / share,
                                    193 / share, 298 / share, 162 / share};
    return ortho::with_simulated_clinic(ortho::cvm_phantoms(counts, study.seed()), 2, 0.25,
                                        study.seed());
  }));
  const std::vector<Index> phases = phases_of(crops.classes);
  if (study.is_as_published()) crops = ungrouped(crops);
  train::make_splits(crops, study.seed(), {.validation = 1.0 / 9, .test = 1.0 / 9});

  // Augmentation triples the training crops. A second task merges the stages in pairs.
  const data::Dataset by_stage = with_copies(crops, {varied, varied}, study.seed());
  const data::Dataset by_phase =
      merge_classes(by_stage, phases, {"pre-pubertal", "growth spurt", "post-pubertal"});

  // A grid search with the first model, whose best settings all the models then use.
  const Names models = study.models(compared, {"photo_cnn_facial", "vit_mini_patch8_48"});
  std::vector<Arm> grid;
  for (const std::string& batch : study.tried("batch", {"4", "8", "16", "32"}, {"32"})) {
    for (const std::string& lr :
         study.tried("lr", {"0.01", "0.001", "0.0001"}, {"0.01", "0.002"})) {
      for (const std::string& optimizer : study.tried("optimizer", {"adam", "sgd"})) {
        grid.push_back(study.arm(join_text(optimizer, " at ", lr, ", batch ", batch), models[0],
                                 by_stage, recipe, quickly,
                                 {{"batch", batch}, {"lr", lr}, {"optimizer", optimizer}}));
      }
    }
  }
  const auto arms_for = [&](const data::Dataset& dataset, std::size_t first,
                            const train::Settings& best) {
    const Choices tuned{{"batch", join_text(best.batch)},
                        {"lr", join_text(best.training.lr)},
                        {"optimizer", best.training.optimizer}};
    std::vector<Arm> arms;
    for (std::size_t i = first; i < models.size(); ++i)
      arms.push_back(study.arm(models[i], models[i], dataset, recipe, quickly, tuned));
    return arms;
  };
  study.plan(
      {grid, arms_for(by_stage, 1, grid[0].settings), arms_for(by_phase, 0, grid[0].settings)});
  const std::vector<Trial> searched = study.run(grid);
  const Trial& best = best_of(searched);
  std::vector<Trial> staging = study.run(arms_for(by_stage, 1, best.settings));
  staging.insert(staging.begin(), best)->name = models[0];
  const std::vector<Trial> phasing = study.run(arms_for(by_phase, 0, best.settings));

  report::Page& page = study.report;
  page.heading("Data");
  report::add_data(page, crops);
  page.paragraph(
      "Each training crop has two augmented copies, and rare classes are repeated until they equal "
      "the commonest.");
  report::Rows merged{{"Stage", "Growth phase"}};
  for (std::size_t c = 0; c < phases.size(); ++c)
    merged.push_back({crops.classes.names[c], by_phase.classes.names[phases[c]]});
  page.table("The second task", merged);
  page.heading("Grid search");
  page.paragraph("Chosen on validation: " + best.name + ". As published: adam at 0.001, batch 4.");
  page.table("Grid search with " + models[0], report::comparison_table(searched));
  const Trial& chosen = report_task(study, "Stages", staging, six_stages);
  report_task(study, "Growth phases", phasing, three_phases);
  page.paragraph(
      "The paper's figures for each phase imply 0.8283 on validation and 0.7576 on test, the "
      "reverse of its headline for ResNet-101.");
  study.finish(staging, chosen);
}

}  // namespace
}  // namespace studies

int main(int argc, char** argv) { return run_study(argc, argv, studies::paper, studies::protocol); }
