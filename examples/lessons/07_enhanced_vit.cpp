// Lesson 7. A ViT cuts an image into patches before it has looked at an edge. The enhanced ViT adds
// what three small convolutions see first. Here it is built anew, as a model of your own would be.
#include "07_enhanced_vit.hpp"
#include "tiny_ortho/data/fitted_images.hpp"
#include "tiny_ortho/data/split.hpp"
#include "tiny_ortho/models/classifier.hpp"
#include "tiny_ortho/ortho/suture_phantom.hpp"
#include "tiny_ortho/train/fit.hpp"

nn::Conv2dOptions keeping_size(Index side) { return {.size = side, .padding = side / 2}; }

struct MyEnhancedVit : nn::Module {
  nn::Conv2d& fine = add<nn::Conv2d>("fine", 3, 1, keeping_size(3));
  nn::Conv2d& middle = add<nn::Conv2d>("middle", 3, 1, keeping_size(5));
  nn::Conv2d& coarse = add<nn::Conv2d>("coarse", 3, 1, keeping_size(7));
  models::Vit& vit;

  explicit MyEnhancedVit(const models::Options& options)
      : vit(add<models::Vit>(
            "vit", models::VitConfig{.patch = 8, .width = 64, .depth = 2, .heads = 4}, options)) {}

  // The three maps are added to the three colours. The ViT's input keeps its shape and most of its
  // values, so weights that were pretrained on plain images still suit it.
  Tensor forward(const Tensor& images) override {
    return vit(images + relu(cat({fine(images), middle(images), coarse(images)}, 3)));
  }
};

constexpr models::Architecture my_enhanced_vit{
    .name = "my_enhanced_vit",
    .build = [](const models::Options& options) -> std::shared_ptr<nn::Module> {
      return std::make_shared<MyEnhancedVit>(options);
    },
    .preprocessing = {.width = 48, .height = 48},
    .head = "vit.head"};

int lesson() {
  models::add(my_enhanced_vit);  // from now on, its name works wherever resnet18's does

  // Synthetic slices of a palate, whose suture is in one of five stages.
  data::Dataset phantoms = ortho::suture_phantoms({.per_stage = 200, .size = 48});
  data::complete_splits(phantoms, /*seed=*/0);
  const Classifier stager =
      Classifier::create(models::find("my_enhanced_vit"), {.classes = phantoms.classes.names});
  const data::FittedImages images(phantoms, stager.preprocessing());
  data::Loader training(images, data::Split::train,
                        {.batch = 32, .augmentation = data::Augmentation::none()});
  data::Loader validation(images, data::Split::validation);

  // fit() is lesson 4's loop, with a schedule for the rate, and it keeps the best epoch.
  const auto report = [](const train::History& history) {
    const train::Epoch& last = history.epochs.back();
    show(join_text("validation accuracy after epoch ", last.number), last.validation.accuracy);
  };
  const train::History history =
      train::fit(stager.model(), training, validation, {.epochs = 10}, {.on_epoch = report});
  require(history.best().validation.accuracy > 0.4, "it should do far better than a guess, 0.2");

  stager.save("my_enhanced_vit.safetensors");
  const Index unseen = phantoms.members(data::Split::test).back();
  show("a test phantom's stage", phantoms.classes.names[phantoms.samples[unseen].label]);
  show("the saved model's answer",
       Classifier::load("my_enhanced_vit.safetensors").predict(phantoms.read(unseen)).label);

  return exercise("07_enhanced_vit.hpp", [] {
    MyEnhancedVit model(my_enhanced_vit.completed({}));
    const Tensor x = randn({1, 12, 12, 3});
    const Tensor filters =
        as_one_filter_bank({model.fine.weight, model.middle.weight, model.coarse.weight});
    require_close(conv2d(x, filters, {}, {.padding = 3}),
                  cat({model.fine(x), model.middle(x), model.coarse(x)}, 3));
  });
}

int main() { return run_lesson(lesson); }
