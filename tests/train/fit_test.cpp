#include "tiny_ortho/train/fit.hpp"

#include <doctest/doctest.h>

#include <cmath>

#include "scratch_folder.hpp"
#include "tiny_ortho/data/split.hpp"
#include "tiny_ortho/io/file.hpp"
#include "tiny_ortho/io/safetensors.hpp"
#include "tiny_ortho/tiny_ortho.hpp"

using namespace tiny_ortho;
using data::Split;

namespace {

// It has batch norm and dropout, the two layers with state of their own to resume.
class SmallNet : public nn::Module {
 public:
  Tensor forward(const Tensor& images) override {
    const Tensor features = relu(norm_(conv_(images)));
    return head_(dropout_(reshape(features, {images.size(0), -1})));
  }

 private:
  nn::Conv2d& conv_ = add<nn::Conv2d>("conv", 3, 8, nn::Conv2dOptions{.size = 8});
  nn::BatchNorm& norm_ = add<nn::BatchNorm>("norm", 8);
  nn::Dropout& dropout_ = add<nn::Dropout>("dropout", 0.2);
  nn::Linear& head_ = add<nn::Linear>("head", 8, 2);
};

// Noise that is brighter on the left or on the right. 33 training images leave one over.
data::Dataset left_or_right(bool mislabel_validation) {
  data::Dataset dataset;
  dataset.classes.names = {"left", "right"};
  for (Index i = 0; i < 45; ++i) {
    const bool held_out = i >= 33;
    dataset.samples.push_back({join_text(i), (held_out && mislabel_validation ? i + 1 : i) % 2,
                               held_out ? Split::validation : Split::train});
  }
  dataset.read = [](Index i) {
    Image image(8, 8, 1);
    Random random(i);
    for (Index at = 0; at < 64; ++at) {
      image.samples()[at] = random.below(150) + (at % 8 / 4 == i % 2 ? 100 : 0);
    }
    return image;
  };
  return dataset;
}

struct Lesson {
  explicit Lesson(bool mislabel_validation = false)
      : images(left_or_right(mislabel_validation), {.width = 8, .height = 8}) {
    manual_seed(1);
    model = std::make_unique<SmallNet>();
  }

  train::History fit(const train::FitOptions& options, const train::FitHooks& hooks = {}) {
    data::Loader training(images, Split::train, {.batch = 8});
    data::Loader validation(images, Split::validation);
    return train::fit(*model, training, validation, options, hooks);
  }

  std::vector<float> weights() const {
    std::vector<float> all;
    for (const auto& [name, tensor] : model->state_dict()) {
      std::ranges::copy(tensor.to_vector(), std::back_inserter(all));
    }
    return all;
  }

  data::FittedImages images;
  std::unique_ptr<SmallNet> model;
};

}  // namespace

TEST_CASE("every optimiser learns, and the model ends ready to predict") {
  for (const char* optimizer : {"sgd", "adam", "adamw"}) {
    CAPTURE(optimizer);
    Lesson lesson;
    Index steps = 0;
    const train::History history = lesson.fit(
        {.epochs = 8, .optimizer = optimizer, .lr = 0.02, .weight_decay = 1e-4, .clip = 5},
        {.on_step = [&](const train::Progress& /*at*/) { ++steps; }});
    CHECK(steps == 8 * 4);
    CHECK(history.best().validation.accuracy == 1);
    CHECK(history.epochs.back().training.loss < history.epochs.front().training.loss / 2);
    CHECK(history.epochs.back().lr < history.epochs.front().lr / 10);
    CHECK_FALSE(lesson.model->is_training());
  }
}

TEST_CASE("training stops when validation stalls, with the weights of the best epoch") {
  Lesson lesson(true);
  std::vector<std::vector<float>> weights;
  const auto remember = [&](const train::History& /*so_far*/) {
    weights.push_back(lesson.weights());
  };
  const train::History history =
      lesson.fit({.epochs = 30, .lr = 0.02, .patience = 3}, {.on_epoch = remember});
  CHECK(std::ssize(history.epochs) == history.best().number + 3);
  CHECK(lesson.weights() == weights.at(history.best().number - 1));
  CHECK(lesson.weights() != weights.back());
}

TEST_CASE("a run stopped in every epoch ends with the bits of an unbroken one") {
  for (const bool best_comes_early : {false, true}) {
    const train::FitOptions options{.epochs = 4, .lr = 0.02};
    Lesson unbroken(best_comes_early);
    const train::History expected = unbroken.fit(options);

    const ScratchFolder folder;
    for (Index epoch = 1; epoch <= 4; ++epoch) {
      const auto interrupt = [&](const train::Progress& at) {
        require(at.epoch < epoch || at.step < 2, "killed");
      };
      CHECK_THROWS_WITH(Lesson(best_comes_early).fit(options, {folder / "state", interrupt}),
                        "killed");
    }
    Lesson resumed(best_comes_early);
    CHECK(resumed.fit(options, {folder / "state"}).epochs == expected.epochs);
    CHECK(resumed.weights() == unbroken.weights());
  }
}

TEST_CASE("a run stopped after every step ends with the bits of an unbroken one") {
  const train::FitOptions options{.epochs = 3, .lr = 0.02, .micro_batch = {4}};
  Lesson unbroken;
  const train::History expected = unbroken.fit(options);
  CHECK_FALSE(train::request_stop());

  for (const bool is_asked : {true, false}) {
    const ScratchFolder folder;
    Index steps = 0;
    Index in_this_attempt = 0;
    const auto stop = [&](const train::Progress& /*at*/) {
      if (is_asked) CHECK(train::request_stop());
      require(is_asked || ++in_this_attempt < 2, "killed");
      ++steps;
    };
    const train::FitHooks hooks{
        .checkpoint = folder / "state", .on_step = stop, .save_every = is_asked ? 1e9 : 0};
    for (Index attempt = 1; attempt < 12; ++attempt, in_this_attempt = 0) {
      CHECK_THROWS_WITH(Lesson().fit(options, hooks),
                        is_asked ? "the training was asked to stop" : "killed");
      CHECK(steps == attempt);  // none is taken twice
    }
    Lesson resumed;
    CHECK(resumed.fit(options, {folder / "state"}).epochs == expected.epochs);
    CHECK(resumed.weights() == unbroken.weights());
  }
}

TEST_CASE("pieces are about equal, and none has one sample unless that is asked for") {
  for (Index samples = 1; samples <= 40; ++samples) {
    for (Index most = 0; most <= 9; ++most) {
      const train::MicroBatch micro_batch{most};
      Index next = 0;
      for (const auto& [first, count] : micro_batch.pieces_of(samples)) {
        CHECK(first == std::exchange(next, first + count));
        CHECK(count >= (most == 1 || samples == 1 ? 1 : 2));
        CHECK(count <= micro_batch.largest_piece_of(samples));
      }
      CHECK(next == samples);
      CHECK(micro_batch.largest_piece_of(samples) <= (most == 0 ? samples : most == 2 ? 3 : most));
    }
  }
}

TEST_CASE("with no batch norm, pieces train the whole batch's weights") {
  const data::FittedImages images(left_or_right(false), {.width = 8, .height = 8});
  const auto weights_after = [&](train::MicroBatch micro_batch) {
    manual_seed(1);
    SmallNet model;
    model.part("norm").freeze();
    data::Loader training(images, Split::train, {.batch = 11, .balance = data::Balance::weights});
    data::Loader validation(images, Split::validation);
    train::fit(
        model, training, validation,
        {.epochs = 2, .optimizer = "sgd", .lr = 0.05, .clip = 1, .micro_batch = micro_batch});
    return model.state_dict().at("conv.weight");
  };
  const Tensor whole = weights_after({});
  for (const Index most : {1, 4}) CHECK(max(abs(weights_after({most}) - whole)).item() < 1e-6);
}

TEST_CASE("a checkpoint of other settings or labels, or a damaged one, is refused") {
  const ScratchFolder folder;
  const train::FitHooks hooks{folder / "state"};
  Lesson().fit({.epochs = 1}, hooks);
  CHECK_THROWS_WITH(Lesson().fit({.epochs = 1, .seed = 7}, hooks),
                    doctest::Contains("seed was 0, and is now 7"));
  CHECK_THROWS_WITH(Lesson(true).fit({.epochs = 1}, hooks), doctest::Contains("image \"33\""));
  write_file(hooks.checkpoint, read_file(hooks.checkpoint).substr(0, 4000));
  CHECK_THROWS_AS(Lesson().fit({.epochs = 1}, hooks), Error);
  write_safetensors(hooks.checkpoint, {}, {{"checkpoint_version", "3"}});
  CHECK_THROWS_WITH(Lesson().fit({.epochs = 1}, hooks), doctest::Contains("version"));
}

TEST_CASE("a NaN loss stops training, and leaves the last good weights") {
  // After the last step of an epoch, it is validation that meets the NaN.
  for (const Index step : {1, 4}) {
    Lesson lesson;
    std::vector<float> good;
    const auto spoil = [&](const train::Progress& at) {
      if (at.epoch != 2 || at.step != step) return;
      *lesson.model->state_dict().at("head.bias").mutable_data<float>() = std::nanf("");
    };
    const auto remember = [&](const train::History& /*so_far*/) { good = lesson.weights(); };
    CHECK_THROWS_WITH_AS(lesson.fit({}, {.on_step = spoil, .on_epoch = remember}),
                         doctest::Contains("NaN in epoch 2"), train::Diverged);
    CHECK(lesson.weights() == good);
  }
}

TEST_CASE("fit refuses to choose weights on any split but validation") {
  data::Dataset dataset = left_or_right(false);
  complete_splits(dataset, 0);
  const data::FittedImages images(dataset, {.width = 8, .height = 8});
  data::Loader training(images, Split::train);
  data::Loader test(images, Split::test);
  SmallNet model;
  CHECK_THROWS_WITH(train::fit(model, training, test), doctest::Contains("got train and test"));
}
