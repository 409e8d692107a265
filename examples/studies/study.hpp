// What the study programs share: their flags, their folder, their progress and their two pages.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "flags.hpp"
#include "tiny_ortho/data/derive.hpp"
#include "tiny_ortho/report/sections.hpp"
#include "tiny_ortho/report/tables.hpp"
#include "tiny_ortho/train/choices.hpp"
#include "tiny_ortho/train/experiment.hpp"

namespace studies {

using namespace tiny_ortho;
using train::Arm, train::Choices, train::Trial, train::operator|;
using Names = std::vector<std::string>;

struct Paper {
  const char* program;
  const char* title;
  const char* citation;
  const char* flaw;  ///< what --as-published does, and the default does not
  bool has_detector = false;
  bool has_searches = false;  ///< with --trials and --folds
};

struct Request : cli::Destination {
  Choices choices;  ///< the user's, which win over the paper's
  Names models;
  Names detector;  ///< settings, as NAME=VALUE
  std::string spacing;
  Index trials = 0;
  Index folds = 0;
  bool quick = false;
  bool as_published = false;
};

inline const Choices no_augmentation{{"rotation", "0"},   {"zoom", "0"},     {"shift", "0"},
                                     {"brightness", "0"}, {"contrast", "0"}, {"gamma", "0"}};
/// The papers train for every epoch at one rate, and keep the most accurate on validation.
inline const Choices plain_training{
    {"epochs", "50"},     {"schedule", "constant"}, {"warmup", "0"},   {"patience", "0"},
    {"keep", "accuracy"}, {"weight-decay", "0"},    {"smoothing", "0"}};

class Study {
 public:
  Study(const Paper& paper, const Request& request, Device device);

  bool is_quick() const { return request_.quick; }
  bool is_as_published() const { return request_.as_published; }
  std::uint64_t seed() const { return seed_; }
  /// Empty if the study is to run on phantoms.
  const std::filesystem::path& data_path() const { return data_; }
  const std::filesystem::path& folder() const { return experiment_.folder().path(); }

  train::Experiment& experiment() { return experiment_; }
  /// Under mpirun, every rank follows the protocol, but only this one may write.
  bool leads() const { return options_.team->leads(); }

  const cli::Destination& destination() const { return request_; }
  Device device() const { return options_.device; }
  data::ReadOptions read_options() const;
  /// The user's, with the `quick` ones beneath them in a quick run.
  Choices detector_choices(const Choices& quick) const;

  /// Those of --models, or else the paper's, or in a quick run the small ones.
  Names models(const Names& published, const Names& small) const;
  /// The values of a setting to search, or only the user's.
  Names tried(const std::string& setting, const Names& published, const Names& few = {}) const;

  Index trials(Index published, Index few) const {
    return request_.trials > 0 ? request_.trials : is_quick() ? few : published;
  }
  Index folds(Index published, Index few) const {
    return request_.folds > 0 ? request_.folds : is_quick() ? few : published;
  }

  /// The images at `path`, or the phantoms if it is empty: inspected, and not yet split.
  data::Dataset load(const std::filesystem::path& path,
                     const std::function<data::Dataset()>& phantoms) const;
  /// A quick run starts from random weights, with the `quick` changes. `own` is what this arm
  /// tests.
  Arm arm(const std::string& name, const std::string& model, const data::Dataset& dataset,
          const Choices& recipe, const Choices& quick, const Choices& own = {}) const;

  /// Prints the estimated time of all that is to come, and fetches its weights.
  void plan(const std::vector<std::vector<Arm>>& stages, const char* more_time = "");
  std::vector<std::optional<Trial>> run_all(const std::vector<Arm>& arms,
                                            bool records_test = false);
  /// Without any that diverge.
  std::vector<Trial> run(const std::vector<Arm>& arms, bool records_test = false);
  /// Its whole results and settings in the report, and its heat maps among the cases.
  void present(const Trial& trial, const std::string& subject);
  void finish(const std::vector<Trial>& trials, const Trial& chosen);

  report::Page report;
  report::Page cases;

 private:
  Request request_;
  std::filesystem::path data_;
  std::uint64_t seed_;
  data::FittedCache cache_;
  train::RunOptions options_;
  train::Experiment experiment_;
  Index planned_ = 0;
  Index started_ = 0;
};

/// The whole of a study program's `main`.
int run_study(int argc, char** argv, const Paper& paper, void (*protocol)(Study&));

}  // namespace studies
