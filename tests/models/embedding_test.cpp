// What a host program relies on.
#include <thread>

#include "sample_images.hpp"
#include "scratch_folder.hpp"
#include "small_models.hpp"
#include "tensor_checks.hpp"
#include "tiny_ortho/eval/agreement.hpp"
#include "tiny_ortho/eval/grad_cam.hpp"
#include "tiny_ortho/io/file.hpp"
#include "tiny_ortho/io/safetensors.hpp"

using namespace tiny_ortho;

namespace {

// Wide enough for Winograd's method.
constexpr models::Architecture hosted{
    .name = "hosted",
    .build = models::build<models::ResNet, models::ResNetConfig{{1, 1, 1, 1}, false, 1, 1, 40}>,
    .preprocessing = {.width = 96, .height = 80},
    .head = "fc",
    .grad_cam = {"layer4"}};

struct SavedModel : ScratchFolder {
  SavedModel() { original.save(file); }

  Classifier loaded() const { return Classifier::load(file, {hosted}); }
  std::vector<float> logits(const Classifier& of) const { return of.predict(image).logits; }

  Classifier original = Classifier::create(hosted, {.classes = {"a", "b", "c"}});
  std::filesystem::path file = path() / "model.safetensors";
  Image image = noise_image(50, 40, 3);
};

}  // namespace

TEST_CASE_FIXTURE(SavedModel, "a loaded model takes no memory, and predicts the same bits") {
  const CpuSettingsGuard guard;
  for (const cpu::InstructionSet set : cpu::supported_instruction_sets()) {
    cpu::set_instruction_set(set);
    const Index used = host_memory().stats().used;
    const Classifier classifier = loaded();
    CHECK(host_memory().stats().used - used < 1000);
    const std::vector<float> expected = logits(original);
    for (int use = 0; use < 3; ++use) CHECK(logits(classifier) == expected);
  }
}

TEST_CASE("every family gives the same bits from weights in a file's order") {
  for (const small_models::Family& family : small_models::all()) {
    CAPTURE(family.name);
    const NoGrad no_grad;
    const auto original = family.create();
    const auto sharer = (nn::WeightsWillBeLoaded(), family.create());
    StateDict state = original->state_dict();
    for (auto& [name, tensor] : state) tensor = clone(tensor);
    sharer->share_state_dict(state);
    original->eval();
    sharer->eval();
    const Tensor x = randn(family.input.inserting(0, 2));
    for (int use = 0; use < 2; ++use)
      CHECK(relative_error(sharer->forward(x), original->forward(x)) == 0);
  }
}

TEST_CASE_FIXTURE(SavedModel,
                  "a loaded model trains like any other, and its file stays as it was") {
  const std::string before = read_file(file);
  const Classifier classifier = loaded();
  logits(classifier);
  for (const Classifier& each : {classifier, original}) {
    optim::Sgd sgd(each.model().parameters(), {.lr = 0.1});
    each.model().train();
    sum(square(each.model().forward(each.input_for(std::vector{image, image})))).backward();
    sgd.step();
    each.model().eval();
  }
  CHECK(logits(classifier) == logits(original));
  CHECK(logits(classifier) != logits(loaded()));
  CHECK(read_file(file) == before);

  const Classifier overwritten = loaded();
  for (int use = 0; use < 2; ++use) logits(overwritten);
  overwritten.model().load_state_dict(original.model().state_dict());
  CHECK(logits(overwritten) == logits(original));
}

TEST_CASE_FIXTURE(SavedModel,
                  "an optimiser moves a weight only if it still lies as its file does") {
  const auto moved_by_an_optimiser = [](const Classifier& classifier) {
    const std::vector<Tensor> parameters = classifier.model().parameters();
    std::vector<Tensor> before;
    for (const Tensor& parameter : parameters) before.push_back(parameter.detach());
    const optim::Sgd sgd(parameters);
    int moved = 0;
    for (std::size_t i = 0; i < before.size(); ++i)
      moved += before[i].bytes() != parameters[i].bytes() ? 1 : 0;
    return moved;
  };
  const std::string contents = read_file(file);
  CHECK(moved_by_an_optimiser(
            Classifier::from_bytes(std::as_bytes(std::span(contents)), {hosted})) == 0);
  CHECK(moved_by_an_optimiser(loaded()) == std::ssize(original.model().parameters()));

  const Classifier rewritten = loaded();
  rewritten.model().load_state_dict(rewritten.model().state_dict());
  CHECK(moved_by_an_optimiser(rewritten) == 9);  // the convolutions with windows over 1×1
  CHECK(logits(rewritten) == logits(original));
}

TEST_CASE_FIXTURE(SavedModel, "a loaded model outlives the replacing of its file") {
  const Classifier classifier = loaded();
  Classifier::create(hosted, {.classes = {"x", "y"}}).save(file);
  CHECK(logits(classifier) == logits(original));
}

TEST_CASE_FIXTURE(SavedModel, "bytes are copied, unless they come with an owner") {
  for (const std::size_t shift : {0, 1}) {  // the second is not aligned
    auto contents = std::make_shared<std::string>(std::string(shift, ' ') + read_file(file));
    const auto bytes = std::as_bytes(std::span(*contents)).subspan(shift);
    const Classifier copied = Classifier::from_bytes(bytes, {hosted});
    {
      const Classifier shared = Classifier::from_bytes(bytes, {hosted}, contents);
      CHECK((contents.use_count() > 1) == (shift == 0));
      CHECK(logits(shared) == logits(original));
    }
    CHECK_ERROR(Classifier::from_bytes(bytes.first(bytes.size() - 1), {hosted}), "cut off");
    std::ranges::fill(*contents, '\0');
    CHECK(logits(copied) == logits(original));
  }
}

TEST_CASE_FIXTURE(SavedModel, "threads share a model from its first prediction on") {
  const Classifier classifier = loaded();
  std::vector<std::vector<float>> answers(12);
  {
    std::vector<std::jthread> threads;
    for (std::size_t first = 0; first < 4; ++first) {
      threads.emplace_back([&, first] {
        for (std::size_t i = first; i < answers.size(); i += 4) answers[i] = logits(classifier);
      });
    }
  }
  CHECK(answers == std::vector(answers.size(), logits(original)));
}

TEST_CASE_FIXTURE(SavedModel, "pixels come in any order of channels and rows") {
  using enum PixelFormat;
  for (const PixelFormat format : {rgb, bgr, rgba, bgra}) {
    const Index size = format == rgb || format == bgr ? 3 : 4;
    const Index stride = 50 * size + 7;
    std::vector<std::uint8_t> upside_down(39 * stride + 50 * size, 77);
    for (Index i = 0; i < std::ssize(image.samples()); ++i) {
      const Index channel = format == bgr || format == bgra ? 2 - i % 3 : i % 3;
      upside_down[(39 - i / 150) * stride + i / 3 % 50 * size + channel] = image.samples()[i];
    }
    const PixelBuffer pixels{&upside_down[39 * stride], 50, 40, format, -stride};
    CHECK(to_image(pixels) == image);
    CHECK(original.predict(pixels).logits == logits(original));
  }
  const std::uint16_t deep[] = {1, 2, 999, 300, 4000};
  CHECK(levels_of(to_image({deep, 2, 2, grey16, 6})) == Levels{1, 2, 300, 4000});
  CHECK(levels_of(to_image({"abcd", 2, 2, grey})) == Levels{97, 98, 99, 100});
  CHECK_ERROR(to_image({deep, 2, 2, grey16, 2}), "less than a row");
  CHECK_ERROR(to_image({nullptr, 2, 2}), "null");
}

TEST_CASE_FIXTURE(SavedModel, "braces mean images or pixels, by what is in them") {
  const std::vector images{image, image};
  CHECK(original.predict({images.data(), images.size()}).size() == 2);
  CHECK(original.predict({images.data(), 1}).size() == 1);
  CHECK(original.predict({images.begin(), images.end()}).size() == 2);

  const std::uint8_t* const top_row = image.samples().data();
  CHECK(original.predict({top_row, 50, 40}).logits == logits(original));
  CHECK(original.predict({.top_row = top_row, .width = 50, .height = 40}).logits ==
        logits(original));
  struct Frame : PixelBuffer {};
  CHECK(original.predict(Frame{{top_row, 50, 40}}).logits == logits(original));
}

TEST_CASE_FIXTURE(SavedModel, "bf16 halves the file, and int8 quarters it") {
  const std::vector<float> exact = logits(original);
  const auto full_size = static_cast<double>(file_size(file));
  const auto version = [&] {
    return read_safetensors(file).metadata.at("tiny_ortho_format_version");
  };
  original.save(file, DType::bf16);
  CHECK(static_cast<double>(file_size(file)) / full_size < 0.51);
  CHECK(version() == "1");
  CHECK(relative_error(floats(logits(loaded())), floats(exact)) < 0.01);

  CHECK(nn::quantise(original.model(), [&] { logits(original); }) == 11);
  original.save(file);
  CHECK(static_cast<double>(file_size(file)) / full_size < 0.27);
  CHECK(version() == "2");
  CHECK(logits(loaded()) == logits(original));
  CHECK(relative_error(floats(logits(loaded())), floats(exact)) < 0.05);
  CHECK(eval::explain(loaded(), std::vector{image}).at(0).map.shape() == Shape{3, 3});
  CHECK_ERROR(Classifier::create(hosted, {.classes = {"a", "b"}}, models::read_weights(file)),
              "cannot be trained");
}

TEST_CASE("agreement counts labels, and the probability that has moved") {
  const std::vector<Prediction> before{{"a", 0, {0.75, 0.25}, {}}, {"a", 0, {1, 0}, {}}};
  const std::vector<Prediction> after{{"b", 1, {0.25, 0.75}, {}}, {"a", 0, {0.75, 0.25}, {}}};
  const eval::ModelAgreement found = eval::compare_models(before, after);
  CHECK(found.same_label == 0.5);
  CHECK(found.mean_shift == 0.375);
  CHECK(found.greatest_shift == 0.5);
  CHECK_FALSE(eval::compare_models({&before[1], 1}, {&after[1], 1}).reaches(0.8));
  const Prediction strange{"a", 0, {1, 0}, {}, Status::unfamiliar};
  CHECK(eval::compare_models({&strange, 1}, {&strange, 1}).reaches(1));
  CHECK_FALSE(eval::compare_models({&before[1], 1}, {&strange, 1}).reaches(0.1));
}

TEST_CASE("an added architecture needs a new name") {
  CHECK_ERROR(models::add(models::resnet18), "already");
  CHECK_ERROR(models::add({.name = "empty", .build = nullptr}), "a build");
}
