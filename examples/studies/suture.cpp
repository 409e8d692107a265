// Stages the midpalatal suture, A to E, in a palatal-plane CBCT slice.
#include "study.hpp"
#include "tiny_ortho/ortho/suture_phantom.hpp"
#include "tiny_ortho/report/charts.hpp"

namespace studies {
namespace {

constexpr Paper paper{"study-suture", "Midpalatal suture maturation",
                      "Tang et al., BMC Med Inform Decis Mak 24:232, 2024",
                      "images are split one by one, whoever their patient is"};

const Names compared{"enhanced_vit_base_patch16_224",
                     "vit_base_patch16_224",
                     "vit_base_patch32_224",
                     "vit_large_patch16_224",
                     "vit_large_patch32_224",
                     "swin_base_patch4_window7_224",
                     "convit_base",
                     "vgg16",
                     "efficientnet_b4",
                     "mobilenetv2_100",
                     "resnet18",
                     "resnet50",
                     "resnet101",
                     "inception_v3",
                     "tf_efficientnetv2_s"};

// A star marks a figure worked out from a gap that the paper states.
const Choices published_accuracy{{"enhanced_vit_base_patch16_224", "0.9575"},
                                 {"swin_base_patch4_window7_224", "0.9535*"},
                                 {"convit_base", "0.9508*"},
                                 {"vit_base_patch16_224", "0.9485*"},
                                 {"tf_efficientnetv2_s", "0.9376"},
                                 {"efficientnet_b4", "0.9375*"},
                                 {"resnet50", "0.9296*"},
                                 {"vgg16", "0.9282*"},
                                 {"mobilenetv2_100", "0.9057*"}};

const report::Rows published_figures{
    {"Labels by", "Accuracy", "Recall", "F1", "Macro AUC", "Micro AUC"},
    {"Enhanced ViT", "0.9575", "0.9315", "0.9315", "0.9789", "0.9836"},
    {"EfficientNetV2-S", "0.9376", "", "", "0.9765", "0.9751"},
    {"MobileNetV2", "0.9057*", "", "", "0.9222", "0.9276"},
    {"A clinician", "0.8910", "", "", "", ""}};

const Choices recipe =
    no_augmentation |
    Choices{{"size", "224"},      {"fit", "stretch"},   {"normalise", "data"},
            {"crop", "0.2"},      {"rotation", "15"},   {"brightness", "0.2"},
            {"optimizer", "sgd"}, {"lr", "0.001"},      {"momentum", "0.9"},
            {"batch", "16"},      {"smoothing", "0.1"}, {"smooth-over", "others"}};
const Choices quickly{{"size", "48"}, {"epochs", "8"}};

// Stages A to C suit conventional expansion; D and E need surgery or miniscrews.
void report_treatment(report::Page& page, const train::Results& results) {
  const Names& stages = results.dataset.classes.names;
  const data::Classes treatments{{stages[0] + " to " + stages[2], stages[3] + " to " + stages[4]},
                                 true};
  const auto outcomes =
      eval::merge_classes(results.outcomes_of(results.last_split()), {0, 0, 0, 1, 1});
  const eval::Metrics metrics = measure_with_intervals(outcomes, treatments);
  page.heading("The treatment decision");
  page.paragraph(
      "The first three stages suit conventional expansion, and the last two surgical or "
      "miniscrew-assisted expansion. Each side's probability is the sum of its stages'.");
  page.table("Treatment decision. Overall figures",
             report::overall_table({{to_string(results.last_split()), metrics}}));
  page.table("Treatment decision. Each side", report::class_table(metrics, treatments));
  report::add_roc(page, outcomes, treatments, "Treatment decision. ROC curves");
  page.chart("Treatment decision. Confusion matrix",
             report::svg_of(metrics.confusion, treatments.names));
}

void protocol(Study& study) {
  // The data: five stages, split 5:2:3.
  data::Dataset slices = study.load(study.data_path(), [&] {
    const Index share = study.is_quick() ? 4 : 1;
    const std::vector<Index> counts{416 / share, 168 / share, 514 / share, 598 / share,
                                    822 / share};
    return ortho::with_simulated_clinic(
        ortho::suture_phantoms(
            {.size = study.is_quick() ? 48 : 224, .seed = study.seed(), .counts = counts}),
        1, 0.12, study.seed());
  });
  require(slices.classes.names.size() == 5 && slices.classes.ordered,
          "expected five stages in order, such as A to E, got ", text::listed(slices.classes.names),
          "; --classes gives an order");
  if (study.is_as_published()) slices = ungrouped(slices);
  train::make_splits(slices, study.seed(), {.validation = 0.2, .test = 0.3});

  // Each training slice gets three fixed copies, and then crops, turns and brightness in each
  // epoch.
  const data::Dataset enlarged =
      with_copies(slices,
                  {[](const Image& image, Random random) {
                     return data::retone(image, {.gamma = random.uniform(0.7, 1.5)});
                   },
                   [](const Image& image, Random) { return data::median_filter(image); },
                   [](const Image& image, Random) { return data::mirror(image); }},
                  study.seed());

  // The first model tries four answers to rare stages. Then all use the best of those.
  const Names models = study.models(
      compared, {"enhanced_vit_mini_patch8_48", "vit_mini_patch8_48", "photo_cnn_facial"});
  std::vector<Arm> balances;
  for (const std::string& balance :
       study.tried("balance", {"none", "sampler", "undersample", "oversample"})) {
    balances.push_back(
        study.arm(balance, models[0], enlarged, recipe, quickly, {{"balance", balance}}));
  }
  const auto other_models = [&](const std::string& balance) {
    std::vector<Arm> arms;
    for (std::size_t i = 1; i < models.size(); ++i)
      arms.push_back(
          study.arm(models[i], models[i], enlarged, recipe, quickly, {{"balance", balance}}));
    return arms;
  };
  study.plan({balances, other_models("sampler")});
  const std::vector<Trial> balanced = study.run(balances, true);
  const Trial& best_balance = best_of(balanced);
  std::vector<Trial> trials = study.run(other_models(best_balance.name), true);
  trials.insert(trials.begin(), best_balance)->name = models[0];
  const Trial& chosen = best_of(trials);

  report::Page& page = study.report;
  page.heading("Data");
  report::add_data(page, slices);
  page.paragraph(
      "Each training slice is also used with another gamma, with a median filter, and mirrored.");
  page.heading("Rare stages");
  page.paragraph(
      "As published, the sampler lifts stages A to C (B by 2 points), lowers D and E, and keeps "
      "the total; oversampling comes next, and undersampling last.");
  report::add_comparison(page, balanced, best_balance, "Balancing " + models[0]);
  page.table("Balancing. Recall of each stage", report::recall_table(balanced));
  for (const Trial& trial : balanced)
    report::add_confusion(page, trial.results, trial.results.last_split(),
                          "Balancing by " + trial.name);
  page.heading("Models");
  report::add_comparison(page, trials, chosen, "Models", published_accuracy);
  page.table("Published figures (a star marks one worked out from a stated gap)",
             published_figures);
  report::add_test_curves(page, trials);
  page.heading("The model chosen on validation");
  study.present(chosen, chosen.name);
  report_treatment(page, chosen.results);
  study.finish(trials, chosen);
}

}  // namespace
}  // namespace studies

int main(int argc, char** argv) { return run_study(argc, argv, studies::paper, studies::protocol); }
