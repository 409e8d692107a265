// Refuses each request for memory in turn, as SQLite's tests do. Whichever it is, the caller must
// get an exception or the right result, nothing may leak, and the same objects must go on working.
#include <future>
#include <optional>

#include "failing_memory.hpp"

// The image codecs are compiled again here, on that memory, and so take the place of the library's.
#define STBI_MALLOC(bytes) faults::allocate(faults::Source::stb, bytes)
#define STBI_REALLOC(block, bytes) faults::reallocate(faults::Source::stb, block, bytes)
#define STBI_FREE(block) faults::release(block)
#include "mixed_model.hpp"
#include "tensor_checks.hpp"
#include "tiny_ortho/io/image_impl.hpp"
#include "tiny_ortho/io/safetensors.hpp"

namespace faults {
namespace {

// One run of some work, during a shortage that begins at a given request.
class Trial {
 public:
  Trial(Index first, bool lasts) : first_(first), lasts_(lasts) {}

  template <class Work>
  bool completes(const Work& work) {
    const Shortage shortage(first_, lasts_);
    try {
      work();
    } catch (const std::bad_alloc&) {
      threw = true;
    } catch (const Error&) {
      threw = true;
    }
    requests = shortage.requests();
    return !threw;
  }

  bool was_refused() const { return requests > first_; }

  bool threw = false;
  Index requests = 0;

 private:
  Index first_;
  bool lasts_;
};

// It makes its objects, gives some work to the trial, and says whether all is well afterwards.
using Scenario = std::function<bool(Trial& trial)>;

// With new threads, their working memory is asked for within the trial, and is gone at its end.
bool run_on_new_threads(const Scenario& scenario, Trial& trial) {
  const bool is_well = std::async(std::launch::async, scenario, std::ref(trial)).get();
  set_thread_count(thread_count());
  return is_well;
}

std::pair<Index, Index> memory_held() { return {live_blocks, host_memory().stats().used}; }

// AddressSanitizer is ten times slower, so by default it gets an even sample of a long series.
Index step_through([[maybe_unused]] Index requests) {
#ifdef __SANITIZE_ADDRESS__
  if (os::environment("TINY_ORTHO_THOROUGH").empty()) return 1 + requests / 80;
#endif
  return 1;
}

void refuse_each_request(const std::string& name, const Scenario& scenario) {
  const CpuSettingsGuard guard;
  set_thread_count(2);
  Trial plenty(std::numeric_limits<Index>::max(), false);
  REQUIRE(run_on_new_threads(scenario, plenty));  // makes what lasts as long as the program
  for (auto& count : Shortage::begun_at) count = 0;
  Shortage::begun_on_workers = 0;

  const Index step = step_through(plenty.requests);
  Index trials = 0;
  Index exceptions = 0;
  for (const bool lasts : {false, true}) {
    for (Index first = 0;; first += step, ++trials) {
      Trial trial(first, lasts);
      const auto before = memory_held();
      const bool is_well = run_on_new_threads(scenario, trial);
      const bool leaked = memory_held() != before;
      INFO(name, ": request ", first, std::string(lasts ? " and all after it" : " alone"));
      REQUIRE(is_well);
      REQUIRE_FALSE(leaked);
      REQUIRE((trial.was_refused() || !trial.threw));
      if (!trial.was_refused()) break;
      exceptions += trial.threw ? 1 : 0;
    }
  }
  CHECK(exceptions > 0);
  const auto& [by_new, by_pool, by_mmap, by_stb] = Shortage::begun_at;
  MESSAGE(join_text(name, ": ", plenty.requests, " requests, ", trials, " shortages (",
                    by_new.load(), " new, ", by_pool.load(), " pool, ", by_mmap.load(), " mmap, ",
                    by_stb.load(), " stb; ", Shortage::begun_on_workers.load(), " on a worker), ",
                    exceptions, " exceptions"));
}

void refuse_each_in_load(const std::string& name, const ModelFile& file, const Image& image) {
  refuse_each_request(name, [&](Trial& trial) {
    std::optional<Classifier> loaded;
    if (!trial.completes([&] { loaded = file.load(); })) loaded = file.load();
    return loaded->predict(image).logits == file.logits;
  });
}

void refuse_each_in_prediction(const std::string& name, const ModelFile& file, const Image& image,
                               int earlier) {
  refuse_each_request(name, [&](Trial& trial) {
    const Classifier classifier = file.load();
    for (int i = 0; i < earlier; ++i) classifier.predict(image);
    std::vector<float> logits = file.logits;
    trial.completes([&] { logits = classifier.predict(image).logits; });
    return logits == file.logits && classifier.predict(image).logits == file.logits;
  });
}

using Bits = std::vector<std::string>;

Bits bits_of(const std::vector<Tensor>& tensors) {
  Bits all;
  for (const Tensor& x : tensors) {
    const Tensor dense = contiguous(x);
    all.emplace_back(static_cast<const char*>(dense.bytes()), x.count() * size_of(x.dtype()));
  }
  return all;
}

struct Learner {
  void step() {
    adam.zero_grad();
    cross_entropy(model.forward(images), labels).backward();
    adam.step();
  }

  // Not batch norm's running moments, which a failed step may have moved already.
  Bits progress() const {
    std::vector<Tensor> all = parameters;
    for (const auto& [name, state] : adam.state_dict()) all.push_back(state);
    return bits_of(all);
  }

  MixedModel model;  // a new thread's random numbers start afresh, so each trial gets the same
  std::vector<Tensor> parameters = model.parameters();
  optim::Adam adam{parameters};
  Tensor images = uniform({2, 4, 8, 3});
  Tensor labels = Tensor::from<Index>({2, 0});
};

}  // namespace

TEST_CASE_FIXTURE(MixedFiles, "a load survives running out of memory anywhere") {
  refuse_each_in_load("load", fp32, image);
  refuse_each_in_load("bf16 load", bf16, image);
  refuse_each_in_load("int8 load", int8, image);
}

TEST_CASE_FIXTURE(MixedFiles, "so does the load of a timm folder") {
  write_safetensors(folder / "model.safetensors", read_safetensors(fp32.path).tensors);
  write_file(folder / "config.json", R"({
    "architecture": "mixed", "num_classes": 3, "label_names": ["a", "b", "c"],
    "global_pool": "avg", "model_args": {"img_size": [16, 16]},
    "pretrained_cfg": {"input_size": [3, 16, 16], "interpolation": "bicubic",
                       "mean": [0.5, 0.5, 0.5], "std": [0.5, 0.5, 0.5]}})");
  ModelFile timm{folder.path()};
  timm.logits = timm.load().predict(image).logits;
  refuse_each_in_load("timm load", timm, image);
}

TEST_CASE_FIXTURE(MixedFiles, "a prediction survives running out of memory anywhere") {
  refuse_each_in_prediction("first prediction", fp32, image, 0);
  refuse_each_in_prediction("second prediction, which keeps packed weights", fp32, image, 1);
  refuse_each_in_prediction("later prediction", fp32, image, 2);
  refuse_each_in_prediction("first int8 prediction", int8, image, 0);
}

TEST_CASE_FIXTURE(MixedFiles, "many predictions hold no more memory than the first few") {
  const CpuSettingsGuard guard;
  set_thread_count(1);
  const Classifier classifier = fp32.load();
  const auto held_after = [&](Index predictions) {
    for (Index i = 0; i < predictions; ++i) classifier.predict(image);
    return std::pair(memory_held(), host_memory().stats().reserved);
  };
  const auto early = held_after(5);
  CHECK((held_after(os::environment("TINY_ORTHO_THOROUGH").empty() ? 1000 : 100'000) == early));
}

TEST_CASE("decoding an image survives running out of memory anywhere") {
  const detail::Scoped only_stb(detail::turbojpeg_decoder, {});
  for (const std::string extension : {".png", ".jpg", ".bmp"}) {
    const std::string file = encode_image(noise_image(20, 18, 3), extension);
    const Image expected = decode_image(file);
    refuse_each_request("decoding " + extension, [&](Trial& trial) {
      Image image = expected;
      trial.completes([&] { image = decode_image(file); });
      return image == expected && decode_image(file) == expected;
    });
  }
}

TEST_CASE("a training step that runs out of memory changes no parameter, and can be taken again") {
  for (const int earlier : {0, 1}) {  // the first makes Adam's state
    Bits expected;
    refuse_each_request(earlier == 0 ? "first step" : "later step", [&](Trial& trial) {
      Learner learner;
      for (int i = 0; i < earlier; ++i) learner.step();
      if (!trial.completes([&] { learner.step(); })) learner.step();
      if (expected.empty()) expected = learner.progress();  // from the trial with no shortage
      return learner.progress() == expected;
    });
  }
}

TEST_CASE("a backward pass that runs out of memory adds to every gradient or to none") {
  refuse_each_request("adding to gradients", [](Trial& trial) {
    std::array<Tensor, 4> leaves;
    for (Tensor& leaf : leaves) leaf = ones({2, 2}).set_requires_grad();
    const auto& [growing, fresh, shared, turned] = leaves;
    sum(growing * shared * turned).backward();
    const Tensor held = shared.grad();  // which must then be replaced, and not added to
    const Tensor total = sum((growing + fresh + shared + transpose(turned)) * 1);
    const bool is_added = trial.completes([&] { total.backward(); });
    return fresh.grad().defined() == is_added && sum(held).item() == 4 &&
           sum(growing.grad() + shared.grad() + turned.grad()).item() == (is_added ? 24 : 12);
  });
}

TEST_CASE("an optimiser that runs out of memory still has a state that can be loaded") {
  refuse_each_request("optimiser and schedule", [](Trial& trial) {
    const Tensor x = ones({4}).set_requires_grad();
    optim::Adam adam({x}, {.lr = 1});
    optim::Schedule schedule(adam, {.decay = optim::Decay::linear, .steps = 2});
    sum(x).backward();
    const bool has_stepped = trial.completes([&] {
      adam.step();
      schedule.step();
    });
    optim::Adam restored({x});
    restored.load_state_dict(adam.state_dict());
    const double rate = has_stepped ? 0.5 : 1;
    return restored.lr() == rate && adam.lr() == rate && schedule.lr() == rate;
  });
}

TEST_CASE("random numbers can be seeded after the first draw has run out of memory") {
  refuse_each_request("first random tensor", [](Trial& trial) {
    trial.completes([] { uniform({4}); });
    manual_seed(1);
    const std::vector<float> drawn = uniform({4}).to_vector();
    manual_seed(1);
    return uniform({4}).to_vector() == drawn;
  });
}

TEST_CASE("a pool that cannot grow or keep its books loses nothing") {
  refuse_each_request("growing a pool", [](Trial& trial) {
    MemoryPool pool;
    std::array<std::byte*, 6> blocks{};
    const auto fill = [&] {
      for (std::byte*& block : blocks) block = block != nullptr ? block : pool.allocate(900000);
    };
    if (!trial.completes(fill)) fill();
    const bool are_apart = std::set(blocks.begin(), blocks.end()).size() == blocks.size();
    for (std::byte* block : blocks) pool.release(block);
    pool.trim();
    return are_apart && pool.stats().used == 0 && pool.stats().reserved == 0;
  });
}

}  // namespace faults
