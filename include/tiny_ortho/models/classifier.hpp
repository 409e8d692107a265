// A network with its class names and preprocessing: images in, labels out.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tiny_ortho/io/image.hpp"
#include "tiny_ortho/models/preprocessing.hpp"
#include "tiny_ortho/models/registry.hpp"
#include "tiny_ortho/models/weights.hpp"

namespace tiny_ortho {

struct Prediction {
  std::string label;                 ///< the most probable class
  Index index = 0;                   ///< its position among the classes
  std::vector<float> probabilities;  ///< one per class
  std::vector<float> logits;
};

/// What a new classifier is to learn.
struct Task {
  std::vector<std::string> classes;
  Index width = 0;  ///< of the network's input; 0 keeps the weights' or the architecture's size
  Index height = 0;
  Fit fit = Fit::pad;
};

/// Copies share one network. Any number of threads may predict at once, while none trains it.
class Classifier {
 public:
  /// Reads whatever `models::read_weights` does. Naming architectures links only those.
  static Classifier load(const std::filesystem::path& path,
                         const std::vector<models::Architecture>& architectures = models::all());

  /// With random weights.
  static Classifier create(const models::Architecture& architecture, const Task& task);

  /// With pretrained weights under a fresh head, and their normalisation and norm epsilon.
  static Classifier create(const models::Architecture& architecture, const Task& task,
                           const models::Weights& pretrained);

  void save(const std::filesystem::path& path) const;

  /// The network must be in evaluation mode, as `load` and `create` leave it.
  Prediction predict(const Image& image) const;
  std::vector<Prediction> predict(std::span<const Image> images) const;

  nn::Module& model() const;
  const std::string& architecture() const;
  const models::Options& options() const;
  const std::vector<std::string>& classes() const;
  const Preprocessing& preprocessing() const;
};

}  // namespace tiny_ortho
