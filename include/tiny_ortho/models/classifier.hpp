// A network with its class names and preprocessing: images or rows in, labels out.
#pragma once

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tiny_ortho/cpu/thread_pool.hpp"
#include "tiny_ortho/io/image.hpp"
#include "tiny_ortho/io/pixel_buffer.hpp"
#include "tiny_ortho/models/preprocessing.hpp"
#include "tiny_ortho/models/registry.hpp"
#include "tiny_ortho/models/transfer.hpp"
#include "tiny_ortho/models/weights.hpp"
#include "tiny_ortho/ops/reduce.hpp"

namespace tiny_ortho {

struct Prediction {
  std::string label;                 ///< the most probable class
  Index index = 0;                   ///< its position among the classes
  std::vector<float> probabilities;  ///< one per class; calibrated, if the model has been
  std::vector<float> logits;         ///< as the network gave them
  std::optional<Status> status{};    ///< only from a calibrated model
  Traits traits{};
};

/// What a new classifier is to learn.
struct Task {
  std::vector<std::string> classes;
  Index width = 0;  ///< of the network's input; 0 keeps the weights' or the architecture's size
  Index height = 0;
  Fit fit = Fit::pad;
  Index head_hidden = 0;  ///< the width of a second dense layer in the head; 0 for none
  /// Of pretrained weights. Those that start fresh always train.
  models::Trainable trainable = models::Trainable::all;
  bool has_ordered_classes = false;
  Index inner_width = 0;  ///< see Preprocessing
  Index inner_height = 0;
  Scaler scaler{};  ///< for a model that reads tables, in place of the sizes
};

/// Copies share one network. Any number of threads may predict at once, while none trains it.
class Classifier {
 public:
  /// Reads whatever `models::read_weights` does. Naming architectures links only those. The file
  /// is mapped and stays in use, so replace it by renaming another, and never by writing into it.
  static Classifier load(const std::filesystem::path& path,
                         const std::vector<models::Architecture>& architectures = models::all()) {
    return from(models::read_weights(path), architectures, true);
  }

  /// From a model file's contents, which it copies. Given an `owner` that keeps them alive and
  /// unchanged, it uses them where they are.
  static Classifier from_bytes(
      std::span<const std::byte> bytes,
      const std::vector<models::Architecture>& architectures = models::all(),
      const std::shared_ptr<const void>& owner = nullptr) {
    const std::string_view contents(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return from(models::decode_weights(contents, owner), architectures, owner != nullptr);
  }

  /// With random weights.
  static Classifier create(const models::Architecture& architecture, const Task& task) {
    return for_task(architecture, task, {}, architecture.preprocessing);
  }

  /// With pretrained weights, and the normalisation and norm epsilon that they were trained with.
  /// The head is fresh, unless theirs is like it and was trained for these very classes.
  static Classifier create(const models::Architecture& architecture, const Task& task,
                           const models::Weights& pretrained) {
    Classifier created =
        for_task(architecture, task, {.norm_epsilon = pretrained.options.norm_epsilon},
                 pretrained.is_bare() ? architecture.preprocessing : pretrained.preprocessing);
    const bool keeps_head =
        task.classes == pretrained.classes && task.head_hidden == pretrained.options.head_hidden;
    const std::set<std::string> fresh = models::load_pretrained(
        created.model(), architecture, created.options(), pretrained, keeps_head);
    models::set_trainable(created.model(), task.trainable);
    for (auto& [name, parameter] : created.model().named_parameters()) {
      if (fresh.contains(name)) parameter.set_requires_grad();
    }
    return created;
  }

  /// Writes one file, with all that `load` needs. With bf16, its weights take half the room.
  void save(const std::filesystem::path& path, DType precision = DType::fp32) const {
    require(precision == DType::fp32 || precision == DType::bf16,
            "save: expected fp32 or bf16, got ", precision);
    StateDict state = model_->state_dict();
    for (auto& [name, tensor] : state) {
      // Biases and norms are small, and their rounding errors would not average out.
      if (precision == DType::bf16 && tensor.rank() > 1 && is_floating(tensor.dtype()))
        tensor = to(tensor, precision);
    }
    models::write_weights(path, {.source = {},
                                 .architecture = name_,
                                 .options = options_,
                                 .classes = classes_,
                                 .preprocessing = preprocessing_,
                                 .state = state,
                                 .has_ordered_classes = has_ordered_classes_,
                                 .confidence = confidence_,
                                 .scaler = scaler_});
  }

  /// The network must be in evaluation mode, as `load` and `create` leave it.
  Prediction predict(const Image& image) const { return predict(std::span(&image, 1)).front(); }

  /// `{pointer, count}` would also make a PixelBuffer. As a template, this loses that tie.
  template <class = void>
  Prediction predict(const PixelBuffer& pixels) const {
    return predict(to_image(pixels));
  }

  /// Takes any number of images, and runs them in batches.
  std::vector<Prediction> predict(std::span<const Image> images) const {
    constexpr std::size_t batch_size = 16;
    std::vector<Prediction> predictions;
    for (std::size_t first = 0; first < images.size(); first += batch_size) {
      const auto batch = images.subspan(first, std::min(batch_size, images.size() - first));
      for (Prediction& prediction : predict_inputs(input_for(batch)))
        predictions.push_back(std::move(prediction));
    }
    return predictions;
  }

  /// For one batch that is preprocessed or scaled already.
  std::vector<Prediction> predict_inputs(const Tensor& inputs) const {
    require(!model_->is_training(), "predict: the model is in training mode; call eval() first");
    const NoGrad no_grad;
    const TraitCatcher traits(head_);
    const Tensor logits = model_->forward(where_the_model_is(inputs));
    std::vector<Prediction> predictions;
    for (Index row = 0; row < logits.size(0); ++row) {
      predictions.push_back(interpret(select(logits, 0, row).to_vector(), traits.of(row)));
    }
    return predictions;
  }

  /// What the network's answer means, by the present calibration. A status needs the traits.
  Prediction interpret(std::vector<float> logits, Traits traits = {}) const {
    require(std::ranges::all_of(logits, [](float logit) { return std::isfinite(logit); }),
            "predict: the logits are not finite, so the model's weights are damaged");
    const std::vector<double> shares = tempered(logits, confidence_ ? confidence_->temperature : 1);
    const std::vector<float> rounded(shares.begin(), shares.end());
    const Index best = std::ranges::max_element(rounded) - rounded.begin();
    const auto status = confidence_ && !(traits[0].empty() && traits[1].empty())
                            ? std::optional(confidence_->status(traits, rounded[best]))
                            : std::nullopt;
    return {classes_[best], best, rounded, std::move(logits), status, std::move(traits)};
  }

  /// [images, height, width, 3], where the model is and in its type.
  Tensor input_for(std::span<const Image> images) const {
    require(reads_images(), "predict: this model reads rows of a table, not images");
    const Preprocessing& steps = preprocessing_;
    Tensor input =
        Tensor::empty({std::ssize(images), steps.height, steps.width, 3}, DType::fp32, Device::cpu);
    const std::span<float> values(input.mutable_data<float>(), input.count());
    const Index each = input.stride(0);
    parallel_for(std::ssize(images), [&](Index i) {
      steps.normalise(steps.fit(images[i]), values.subspan(i * each, each));
    });
    return where_the_model_is(input);
  }

  Tensor where_the_model_is(const Tensor& input) const {
    return to(to(input, any_parameter_.device()), any_parameter_.dtype());
  }

  nn::Module& model() const { return *model_; }
  const std::string& architecture() const { return name_; }
  const models::Options& options() const { return options_; }
  const std::vector<std::string>& classes() const { return classes_; }
  bool has_ordered_classes() const { return has_ordered_classes_; }
  const Preprocessing& preprocessing() const { return preprocessing_; }
  const Scaler& scaler() const { return scaler_; }
  bool reads_images() const { return scaler_.columns.empty(); }
  const models::GradCamLayer& grad_cam_layer() const { return grad_cam_; }
  const std::optional<Confidence>& confidence() const { return confidence_; }

  void set_confidence(const Confidence& confidence) { confidence_ = confidence; }
  void set_normalisation(const Preprocessing& from) {
    preprocessing_.mean = from.mean;
    preprocessing_.deviation = from.deviation;
  }

 private:
  Classifier(const models::Architecture& architecture, const models::Options& options,
             std::vector<std::string> classes, const Preprocessing& preprocessing, Scaler scaler)
      : name_(architecture.name),
        head_(architecture.head),
        grad_cam_(architecture.grad_cam),
        options_(options),
        classes_(std::move(classes)),
        preprocessing_(preprocessing),
        scaler_(std::move(scaler)) {
    require(architecture.reads_images == reads_images(), "classifier: ", name_,
            reads_images() ? " reads rows of numbers, not images"
                           : " reads images, not rows of numbers");
    if (!reads_images()) preprocessing_.width = scaler_.inputs();
    preprocessing_.check();
    std::set<std::string> seen;
    for (const std::string& name : classes_) {
      require(seen.insert(name).second, "classifier: the class '", name, "' is listed twice");
    }
    options_.classes = std::ssize(classes_);
    options_.width = preprocessing_.width;
    options_.height = preprocessing_.height;
    model_ = architecture.create(options_);
    const std::vector<Tensor> parameters = model_->parameters();
    require(!parameters.empty(), "classifier: ", name_, " has no parameters");
    model_->eval();
    // Not a layer's weight, if there is a choice, since int8 may replace that.
    any_parameter_ = std::ranges::min(parameters, {}, &Tensor::rank);
  }

  static Classifier from(const models::Weights& weights,
                         const std::vector<models::Architecture>& architectures, bool shares) {
    require(!weights.state.contains("rpn.head.cls_logits.weight"), weights.source,
            " is a landmark detector; use `tiny-ortho landmarks predict`");
    require(!weights.is_bare(), weights.source, " holds tensors, but no architecture, classes or ",
            "preprocessing; it can only serve as pretrained weights");
    require(!weights.classes.empty(), weights.source,
            " has no classes; it can only serve as pretrained weights");
    std::string available;
    for (const models::Architecture& architecture : architectures) {
      if (architecture.name == weights.architecture) {
        const nn::WeightsWillBeLoaded no_random_start;
        Classifier loaded(architecture, weights.options, weights.classes, weights.preprocessing,
                          weights.scaler);
        loaded.has_ordered_classes_ = weights.has_ordered_classes;
        loaded.confidence_ = weights.confidence;
        models::load_state(loaded.model(), weights.state, weights.source, architecture, shares);
        return loaded;
      }
      available += join_text(available.empty() ? "" : ", ", architecture.name);
    }
    throw Error(weights.source, " is a ", weights.architecture, ", but this program has only ",
                available);
  }

  static Classifier for_task(const models::Architecture& architecture, const Task& task,
                             models::Options options, Preprocessing preprocessing) {
    require(task.classes.size() >= 2, "classifier: expected at least 2 classes, got ",
            task.classes.size());
    if (task.width != 0) preprocessing.width = task.width;
    if (task.height != 0) preprocessing.height = task.height;
    preprocessing.fit_mode = task.fit;
    preprocessing.inner_width = task.inner_width;
    preprocessing.inner_height = task.inner_height;
    options.head_hidden = task.head_hidden;
    Classifier created(architecture, options, task.classes, preprocessing, task.scaler);
    created.has_ordered_classes_ = task.has_ordered_classes;
    return created;
  }

  std::shared_ptr<nn::Module> model_;
  Tensor any_parameter_;
  std::string name_;
  std::string head_;
  models::GradCamLayer grad_cam_;
  models::Options options_;
  std::vector<std::string> classes_;
  bool has_ordered_classes_ = false;
  Preprocessing preprocessing_;
  Scaler scaler_;
  std::optional<Confidence> confidence_;
};

}  // namespace tiny_ortho
