// A whole run: from a folder of images to a folder with a model and its results.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "tiny_ortho/core/linkage.hpp"
#include "tiny_ortho/models/registry.hpp"
#include "tiny_ortho/train/fit.hpp"
#include "tiny_ortho/train/results.hpp"
#include "tiny_ortho/train/settings.hpp"

namespace tiny_ortho::train {

struct RunOptions {
  bool resume = false;
  Device device = Device::cpu;
  /// Turns the name of the weights into a path. `hub::locate` does so for hub ids too.
  std::function<std::filesystem::path(const std::string&)> locate = {};

  // These hear of the progress, in this order.
  std::function<void(Index done, Index total)> on_reading = {};
  std::function<void(const data::Dataset&)> on_dataset = {};
  std::function<void(const Progress&)> on_step = {};
  std::function<void(const History&)> on_epoch = {};
  std::function<void(Index done, Index total)> on_predicting = {};
};

/// Trains, and writes model.safetensors, config.toml, history.csv, predictions.csv and metrics.json
/// in `folder`. It writes nothing until the settings, the weights and every image have proved good.
/// Resuming a finished run returns nothing.
TINY_ORTHO_API std::optional<Results> run(const Settings& settings,
                                          const std::filesystem::path& folder,
                                          const RunOptions& options = {});

}  // namespace tiny_ortho::train

#ifndef TINY_ORTHO_COMPILED
#include "tiny_ortho/train/run_impl.hpp"
#endif
