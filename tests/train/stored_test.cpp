// The files in tests/stored must keep opening, and keep their results.
#include "scratch_folder.hpp"
#include "tensor_checks.hpp"
#include "tiny_ortho/data/policy.hpp"
#include "tiny_ortho/io/json.hpp"
#include "tiny_ortho/io/safetensors.hpp"
#include "tiny_ortho/models/landmark_detector.hpp"
#include "tiny_ortho/train/fit.hpp"
#include "tiny_ortho/train/run.hpp"

namespace stored {
namespace {

using namespace tiny_ortho;

const std::filesystem::path folder = TINY_ORTHO_STORED;

struct Network : nn::Module {
  nn::Conv2d& conv = add<nn::Conv2d>("conv", 3, 8, nn::Conv2dOptions{.size = 2});
  nn::BatchNorm& norm = add<nn::BatchNorm>("norm", 8);
  nn::Conv2d& widen = add<nn::Conv2d>("widen", 8, 16, nn::Conv2dOptions{.size = {1, 2}});
  nn::Linear& head = add<nn::Linear>("head", 16, 2);

  Tensor forward(const Tensor& x) override {
    return head(global_avg_pool(relu(widen(conv_norm_act(x, conv, norm, {Activation::relu})))));
  }
};

constexpr models::Architecture network{
    .name = "stored",
    .build = [](const models::Options&) -> std::shared_ptr<nn::Module> {
      return std::make_shared<Network>();
    },
    .preprocessing = {.width = 6, .height = 4}};

Image picture(Index number) {
  Image image(6, 3, 3);
  for (Index i = 0; i < 54; ++i)
    image.samples()[i] = (i * 37 + number * 11) % 150 + number % 2 * 100;
  return image;
}

train::History train_three_epochs(const Classifier& classifier, const train::FitHooks& hooks) {
  data::Dataset dataset{.classes = {{"dark", "light"}}, .read = picture};
  for (Index i = 0; i < 12; ++i)
    dataset.samples.push_back(
        {join_text(i), i % 2, i < 8 ? data::Split::train : data::Split::validation});
  const data::FittedImages images(dataset, classifier.preprocessing());
  data::Loader training(images, data::Split::train,
                        {.batch = 4, .augmentation = data::Augmentation::none()});
  data::Loader validation(images, data::Split::validation);
  return train::fit(classifier.model(), training, validation,
                    {.epochs = 3, .optimizer = "sgd", .lr = 0.1}, hooks);
}

}  // namespace

TEST_CASE("stored models of versions 1 and 2 give their logits") {
  const auto logits = [](const char* file) {
    const Prediction prediction = Classifier::load(folder / file, {network}).predict(picture(1));
    CHECK(prediction.label == "light");
    return floats(prediction.logits);
  };
  CHECK(relative_error(logits("model-1.safetensors"), floats({-0.0138658, 0.2359578})) < 1e-5);
  CHECK(relative_error(logits("model-2.safetensors"), floats({-0.0141697, 0.2353022})) < 1e-5);
}

TEST_CASE("stored checkpoints go on to their result, and a newer one is refused") {
  const ScratchFolder scratch;
  const Classifier classifier = Classifier::create(network, {.classes = {"dark", "light"}});
  // The second is the first, one step later.
  for (const auto& [file, steps_left] :
       {std::pair("checkpoint-1.safetensors", 4), {"checkpoint-2.safetensors", 3}}) {
    write_file(scratch / "checkpoint", read_file(folder / file));
    Index steps = 0;
    const train::History history = train_three_epochs(
        classifier, {.checkpoint = scratch / "checkpoint", .on_step = [&](auto&) { ++steps; }});
    CHECK(steps == steps_left);
    CHECK(history.epochs.at(2).validation.loss == doctest::Approx(0.6091007).epsilon(1e-5));
  }

  write_safetensors(scratch / "newer", read_safetensors(scratch / "checkpoint").tensors,
                    {{"checkpoint_version", "3"}});
  CHECK_ERROR(train_three_epochs(classifier, {.checkpoint = scratch / "newer"}), "use a newer");
}

TEST_CASE("a stored detector of version 1 gives its finding") {
  const auto header = nlohmann::json::parse(read_file(folder / "detector-1.json"));
  Random random(0);
  StateDict weights;
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    Shape shape;
    for (const Index size : entry["shape"]) shape = shape.inserting(shape.rank(), size);
    std::vector<float> values(shape.count());
    const double reach =
        shape.rank() > 1
            ? std::sqrt(3.0 * static_cast<double>(shape[0]) / static_cast<double>(shape.count()))
            : 0.1;
    const double middle =
        shape.rank() == 1 && !name.ends_with("bias") && !name.ends_with("mean") ? 1 : 0;
    for (float& value : values)
      value = static_cast<float>(random.uniform(middle - reach, middle + reach));
    weights[name] =
        to(Tensor::from(values, shape), entry["dtype"] == "F32" ? DType::fp32 : DType::int64);
  }
  const ScratchFolder scratch;
  write_safetensors(scratch / "model.safetensors", weights, header["__metadata__"]);
  const LandmarkFinding finding = load_detector(scratch.path()).find(picture(1)).value();
  CHECK(finding.score == doctest::Approx(0.788417).epsilon(1e-4));
  CHECK(finding.points.at(1).value().real() == doctest::Approx(2.12044).epsilon(1e-3));
}

TEST_CASE("a stored policy of version 1 changes an image as it did") {
  const data::Policy policy = data::parse_policy(read_file(folder / "policy-1.json"));
  const Image changed = replay(policy, picture(0), Random(0));
  // Flipped from left to right, and then 51 levels brighter.
  CHECK(changed.samples()[0] == picture(0).samples()[15] + 51);
}

}  // namespace stored
