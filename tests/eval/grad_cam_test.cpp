#include "tiny_ortho/eval/grad_cam.hpp"

#include <doctest/doctest.h>

#include "sample_images.hpp"
#include "tiny_ortho/models/summary.hpp"

using namespace tiny_ortho;

namespace {

// The real one's dense layers take half a gigabyte.
models::Architecture narrow_vgg() {
  models::Architecture narrow = models::vgg11;
  narrow.build = models::build<models::Vgg, models::VggConfig{{1, 1, 1, 1, 1}, 4, 32}>;
  return narrow;
}

}  // namespace

TEST_CASE("every family gives a map on its grid, frozen or not, and no weight gets a gradient") {
  for (const models::Architecture& architecture :
       {models::resnet18, narrow_vgg(), models::densenet121, models::inception_v3,
        models::mobilenetv2_050, models::efficientnet_b0, models::vit_mini_patch8_48,
        models::enhanced_vit_mini_patch8_48, models::swin_tiny_patch4_window7_224,
        models::convit_tiny, models::photo_cnn_facial}) {
    CAPTURE(std::string(architecture.name));
    manual_seed(0);
    const Classifier classifier = Classifier::create(architecture, {{"a", "b", "c"}, 128, 96});
    const Image image = noise_image(50, 40, 3);
    std::vector<Tensor> maps;
    for (const Index label : {0, 1, 2}) maps.push_back(eval::explain(classifier, image, label).map);
    CHECK(Extent(maps[0].size(0), maps[0].size(1)) ==
          summarise(architecture, classifier.options()).grad_cam_grid);
    CHECK(min(stack(maps)).item() == 0);
    CHECK(max(stack(maps)).item() == 1);
    for (const Tensor& parameter : classifier.model().parameters())
      CHECK_FALSE(parameter.grad().defined());

    classifier.model().freeze();
    for (const Index label : {0, 1, 2})
      CHECK(max(abs(eval::explain(classifier, image, label).map - maps[label])).item() < 1e-3);
  }
}

TEST_CASE("an overlay is blue for no evidence and red for the most") {
  CHECK(levels_of(
            eval::overlay(grey_image(2, {0, 0}), Tensor::from(std::vector<float>{0, 1}, {1, 2}))) ==
        Levels{0, 0, 64, 64, 0, 0});
}

TEST_CASE("a batch is explained as each of its images is alone, by its own prediction") {
  manual_seed(0);
  const Classifier classifier = Classifier::create(models::resnet18, {{"a", "b", "c"}, 128, 96});
  const std::vector images{noise_image(50, 40, 3), noise_image(31, 90, 1), grey_image(2, {0, 255})};
  const std::vector<eval::Explanation> together = eval::explain(classifier, images);
  for (std::size_t i = 0; i < images.size(); ++i) {
    const Prediction prediction = classifier.predict(images[i]);
    CHECK(together[i].label == prediction.index);
    CHECK(together[i].probability == doctest::Approx(prediction.probabilities[prediction.index]));
    const eval::Explanation alone = eval::explain(classifier, images[i], prediction.index);
    CHECK(max(abs(together[i].map - alone.map)).item() < 1e-4);
  }
}
