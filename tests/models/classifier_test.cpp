#include "tiny_ortho/models/classifier.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <future>
#include <limits>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "sample_images.hpp"
#include "scratch_folder.hpp"
#include "tiny_ortho/io/safetensors.hpp"
#include "tiny_ortho/tiny_ortho.hpp"

using namespace tiny_ortho;
using doctest::Contains;

namespace {

constexpr models::Architecture toy_vit = models::vit<16, 32, 2, 2>("toy_vit", "");
constexpr models::Architecture enhanced_toy_vit =
    models::vit<16, 32, 2, 2, true>("enhanced_toy_vit", "");

Task small_task(std::vector<std::string> classes = {"A", "B", "C"}) {
  return {.classes = std::move(classes), .width = 48, .height = 32};
}

// Stands for published weights: no tensor is as a new model's would be.
models::Weights published_weights(const models::Architecture& architecture) {
  const Classifier source = Classifier::create(architecture, small_task());
  models::Weights weights{.source = "published",
                          .architecture = source.architecture(),
                          .options = source.options(),
                          .classes = source.classes(),
                          .preprocessing = source.preprocessing(),
                          .state = {}};
  Random random(1);
  for (const auto& [name, tensor] : source.model().state_dict()) {
    std::vector<float> values = tensor.to_vector();
    for (float& value : values) value += static_cast<float>(random.uniform(-0.01, 0.01));
    weights.state[name] = to(Tensor::from(values, tensor.shape()), tensor.dtype());
  }
  return weights;
}

// The names of the model's tensors that do not hold the values in `weights`.
std::vector<std::string> not_taken(const Classifier& classifier, const models::Weights& weights) {
  std::vector<std::string> names;
  for (const auto& [name, tensor] : classifier.model().state_dict()) {
    if (!weights.state.contains(name) || weights.state.at(name).to_vector() != tensor.to_vector()) {
      names.push_back(name);
    }
  }
  return names;
}

bool logits_agree(const Prediction& a, const Prediction& b) {
  return std::ranges::equal(a.logits, b.logits,
                            [](float x, float y) { return std::abs(x - y) <= 1e-5; });
}

}  // namespace

TEST_CASE("a saved classifier predicts as it did, with all that came with its pretrained weights") {
  const ScratchFolder run;
  const Image image = noise_image(70, 90, 3);
  for (const models::Architecture& architecture : {toy_vit, models::resnet18}) {
    models::Weights weights = published_weights(architecture);
    weights.preprocessing.mean = {0.1, 0.2, 0.3};
    weights.preprocessing.fit_mode = Fit::crop;
    const auto with_usual_epsilon =
        Classifier::create(architecture, {.classes = weights.classes}, weights);
    weights.options.norm_epsilon = 0.01;
    const auto trained = Classifier::create(architecture, {.classes = weights.classes}, weights);
    CHECK_FALSE(logits_agree(trained.predict(image), with_usual_epsilon.predict(image)));

    trained.save(run / "model.safetensors");
    const auto loaded = Classifier::load(run.path(), {architecture});
    CHECK(loaded.predict(image).logits == trained.predict(image).logits);
    CHECK(loaded.classes() == weights.classes);
    weights.preprocessing.fit_mode = Fit::pad;  // the task's, not the weights'
    CHECK(loaded.preprocessing() == weights.preprocessing);
  }
  CHECK(Classifier::load(run.path()).architecture() == "resnet18");
  CHECK_THROWS_WITH_AS(Classifier::load(run.path(), {toy_vit}),
                       Contains("resnet18, but this program has only toy_vit"), Error);
}

TEST_CASE("a prediction is the same alone, in a batch and on another thread") {
  const auto classifier = Classifier::create(models::resnet18, small_task());
  std::vector<Image> images(18);
  for (int i = 0; i < 18; ++i) images[i] = noise_image(20 + i, 60 - i, i % 2 == 0 ? 1 : 3);
  const std::vector<Prediction> batch = classifier.predict(images);
  REQUIRE(batch.size() == images.size());
  CHECK_FALSE(logits_agree(batch[0], batch[17]));
  CHECK(classifier.predict(std::vector<Image>()).empty());

  std::vector<std::future<Prediction>> alone;
  alone.reserve(images.size());
  for (const Image& image : images) {
    alone.push_back(std::async(std::launch::async, [&] { return classifier.predict(image); }));
  }
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const auto& [label, index, probabilities, logits, status, traits] = batch[i];
    CHECK(logits_agree(alone[i].get(), batch[i]));
    CHECK(label == classifier.classes()[index]);
    CHECK(probabilities[index] == std::ranges::max(probabilities));
    CHECK(std::reduce(probabilities.begin(), probabilities.end()) == doctest::Approx(1));
    CHECK(std::log(probabilities[0] / probabilities[1]) == doctest::Approx(logits[0] - logits[1]));
  }
}

TEST_CASE("pretrained weights fill all that the new task leaves unchanged") {
  using Keys = std::vector<std::string>;
  models::Weights weights = published_weights(toy_vit);
  const auto left_fresh = [&](const models::Architecture& architecture, const Task& task) {
    return not_taken(Classifier::create(architecture, task, weights), weights);
  };
  CHECK(left_fresh(toy_vit, small_task()).empty());
  CHECK(left_fresh(toy_vit, small_task({"C", "B", "A"})) == Keys{"head.bias", "head.weight"});
  // As many patches as before, but in another grid.
  CHECK(left_fresh(toy_vit, {weights.classes, 32, 48}) == Keys{"pos_embed"});

  const Keys stem = left_fresh(enhanced_toy_vit, small_task());
  CHECK(stem.size() == 6);
  CHECK(std::ranges::all_of(stem, [](const std::string& key) { return key.starts_with("stem."); }));

  weights = published_weights(enhanced_toy_vit);
  CHECK(left_fresh(enhanced_toy_vit, small_task()).empty());
  CHECK_THROWS_WITH_AS(left_fresh(toy_vit, small_task()), Contains("stem."), Error);
}

TEST_CASE("a head of two layers starts fresh, is saved, and is all that trains with the stem") {
  const ScratchFolder run;
  Task task = small_task();
  task.head_hidden = 6;
  task.trainable = models::Trainable::head;
  const auto classifier = Classifier::create(enhanced_toy_vit, task, published_weights(toy_vit));
  for (const auto& [name, parameter] : classifier.model().named_parameters()) {
    CHECK(parameter.requires_grad() == (name.starts_with("head.") || name.starts_with("stem.")));
  }
  CHECK(classifier.model().state_dict().at("head.weight").shape() == Shape{3, 6});
  classifier.save(run / "model.safetensors");
  const Image image = noise_image(70, 90, 3);
  CHECK(Classifier::load(run.path(), {enhanced_toy_vit}).predict(image).logits ==
        classifier.predict(image).logits);
}

TEST_CASE("Swin's biases keep their offsets in smaller and larger windows") {
  const std::string name = "layers.3.blocks.0.attn.relative_position_bias_table";
  models::Adaptation weights{{{name, unsqueeze(arange(169, DType::fp32), 1)}}, 224, {}, {32, 64}};
  models::fit_swin_windows(weights);
  CHECK(weights.state.at(name).to_vector() == std::vector<float>{83, 84, 85});
  weights.old_size = std::exchange(weights.new_size, {32, 96});
  models::fit_swin_windows(weights);
  CHECK(weights.state.at(name).to_vector() == std::vector<float>{0, 83, 84, 85, 0});
}

TEST_CASE("Swin's old key layout becomes the new one") {
  const Tensor any = zeros({1});
  StateDict state{{"layers.0.downsample.norm.weight", any},
                  {"layers.2.downsample.reduction.weight", any},
                  {"layers.0.blocks.1.attn_mask", any},
                  {"layers.1.blocks.0.norm1.bias", any},
                  {"head.bias", any}};
  for (int twice = 0; twice < 2; ++twice) {
    models::modernise_swin_keys(state);
    std::string names;
    for (const auto& [name, tensor] : state) names += name + " ";
    CHECK(names ==
          "head.fc.bias layers.1.blocks.0.norm1.bias layers.1.downsample.norm.weight "
          "layers.3.downsample.reduction.weight ");
  }
}

TEST_CASE("a bare file of tensors serves as pretrained weights, but not as a classifier") {
  const ScratchFolder scratch;
  write_safetensors(scratch / "bare", toy_vit.create({.width = 64, .height = 64})->state_dict());
  const models::Weights weights = models::read_weights(scratch / "bare");
  const auto classifier = Classifier::create(toy_vit, small_task(), weights);
  CHECK(not_taken(classifier, weights) ==
        std::vector<std::string>{"head.bias", "head.weight", "pos_embed"});
  CHECK(classifier.preprocessing().mean == toy_vit.preprocessing.mean);
  CHECK_THROWS_WITH_AS(Classifier::load(scratch / "bare"), Contains("only serve as"), Error);
}

TEST_CASE("any other mismatch names the weights, the key and both shapes") {
  models::Weights weights = published_weights(toy_vit);
  weights.state.at("norm.bias") = Tensor::from<float>({1, 2});
  for (const char* part : {"published", "norm.bias", "[2]", "[32]"}) {
    CHECK_THROWS_WITH_AS(Classifier::create(toy_vit, small_task(), weights), Contains(part), Error);
  }
  weights.state.erase("norm.bias");
  CHECK_THROWS_WITH_AS(Classifier::create(toy_vit, small_task(), weights), Contains("norm.bias"),
                       Error);
}

TEST_CASE("a classifier refuses what would give meaningless answers") {
  CHECK_THROWS_WITH_AS(Classifier::create(toy_vit, small_task({"A"})), Contains("got 1"), Error);
  CHECK_THROWS_WITH_AS(Classifier::create(toy_vit, small_task({"A", "A"})), Contains("twice"),
                       Error);

  const auto classifier = Classifier::create(toy_vit, small_task());
  const Image image(5, 5, 1);
  CHECK_THROWS_WITH_AS(classifier.predict(Image()), Contains("no pixels"), Error);
  classifier.model().train();
  CHECK_THROWS_WITH_AS(classifier.predict(image), Contains("training mode"), Error);
  classifier.model().eval();
  *classifier.model().state_dict().at("head.bias").mutable_data<float>() =
      std::numeric_limits<float>::quiet_NaN();
  CHECK_THROWS_WITH_AS(classifier.predict(image), Contains("not finite"), Error);
}
