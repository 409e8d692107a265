// A whole run: from a folder of images to a folder with a model and its results.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "tiny_ortho/core/linkage.hpp"
#include "tiny_ortho/data/split.hpp"
#include "tiny_ortho/io/file.hpp"
#include "tiny_ortho/models/classifier.hpp"
#include "tiny_ortho/train/fit.hpp"
#include "tiny_ortho/train/results.hpp"
#include "tiny_ortho/train/settings.hpp"

namespace tiny_ortho::train {

struct RunOptions {
  bool resume = false;
  Device device = Device::cpu;
  /// Turns the name of the weights into a path. `hub::locate` does so for hub ids too.
  std::function<std::filesystem::path(const std::string&)> locate = {};
  /// By default it reads class folders. `data::read_dataset` reads tables too.
  std::function<data::Dataset(const std::filesystem::path&, const data::ReadOptions&)> read = {};
  bool records_test = false;      ///< whether to write the test accuracy of each epoch, for a study
  bool recalls_finished = false;  ///< whether resuming a finished run gives its results again

  // These hear of the progress, in this order.
  std::function<void(Index done, Index total)> on_reading = {};
  std::function<void(const data::Dataset&)> on_dataset = {};
  std::function<void(const Progress&)> on_step = {};
  std::function<void(const History&)> on_epoch = {};
  std::function<void(Index done, Index total)> on_predicting = {};
  /// Before the run counts as finished. `report::write_run` belongs here.
  std::function<void(const std::filesystem::path&, const Settings&, const Classifier&,
                     const Results&)>
      on_results = {};

  std::function<void(const Progress&)> on_policy_step = {};  ///< if a policy is searched first
  Team* team = &alone();  ///< its ranks share each batch, and only rank 0 gets the results
  data::FittedCache* cache = nullptr;       ///< for runs on one inspected dataset
  double save_every = usual_save_interval;  ///< as in `FitHooks`
};

inline data::ReadOptions read_options(const Settings& settings) {
  return {settings.classes, data::Use::training, models::find(settings.model).reads_images,
          settings.label,   settings.patient,    settings.groups,
          settings.ignore,  settings.encoding};
}

/// One rank downloads them, and the others then find them in the cache.
inline void fetch_weights(const Settings& settings, const RunOptions& options) {
  if (options.team->leads() && settings.weights != "none" && options.locate)
    options.locate(settings.weights);
  options.team->wait_for_all();
}

/// Null, unless the settings name a policy's file.
inline std::shared_ptr<const data::Policy> read_policy(const Settings& settings) {
  const std::string& name = settings.policy;
  if (name.empty() || name == "none" || name == "default") return nullptr;
  require(read_options(settings).has_images, "policy: ", settings.model,
          " reads rows of numbers, and a policy changes images");
  if (name == "search") return nullptr;
  require(names_a_file(name),
          "policy: expected a policy's file or folder, search, none or default, but cannot find '",
          name, "'");
  const std::string file = std::filesystem::is_directory(name) ? name + "/policy.json" : name;
  return std::make_shared<data::Policy>(data::parse_policy(read_file(file), file));
}

/// `complete_splits`, with a note of how each was made. There must then be validation samples.
TINY_ORTHO_API void make_splits(data::Dataset& dataset, std::uint64_t seed,
                                const data::SplitShares& shares = {});

/// Inspects and splits the data, trains, calibrates, and writes model.safetensors, config.toml,
/// history.csv, predictions.csv and metrics.json in `folder`. It writes nothing until the settings,
/// the weights and every image have proved good. Resuming a finished run returns nothing.
TINY_ORTHO_API std::optional<Results> run(const Settings& settings,
                                          const std::filesystem::path& folder,
                                          const RunOptions& options = {});

}  // namespace tiny_ortho::train

#ifndef TINY_ORTHO_COMPILED
#include "tiny_ortho/train/run_impl.hpp"
#endif
