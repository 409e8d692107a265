// Training a classifier until its validation score stops improving.
#pragma once

#include <filesystem>
#include <functional>

#include "tiny_ortho/core/linkage.hpp"
#include "tiny_ortho/data/loader.hpp"
#include "tiny_ortho/nn/module.hpp"
#include "tiny_ortho/train/history.hpp"
#include "tiny_ortho/train/options.hpp"
#include "tiny_ortho/train/stop.hpp"
#include "tiny_ortho/train/team.hpp"

namespace tiny_ortho::train {

struct Progress {
  Index epoch = 0;  ///< from 1
  Index epochs = 0;
  Index step = 0;  ///< within the epoch, from 1
  Index steps = 0;
  double loss = 0;  ///< the mean so far in this epoch
};

/// The seconds between checkpoints within an epoch. A large model's takes several to write.
inline constexpr double usual_save_interval = 300;

struct FitHooks {
  /// If given, the whole state goes to this file after each epoch, every `save_every` seconds
  /// within one, and on `request_stop`. `fit` goes on from it if it exists, and the result has the
  /// same bits as if nothing had come between.
  std::filesystem::path checkpoint = {};
  std::function<void(const Progress&)> on_step = {};
  /// The model holds the weights of the epoch that has just ended.
  std::function<void(const History&)> on_epoch = {};
  /// Asked after each epoch. False ends the training early.
  std::function<bool(const History&)> goes_on = {};
  /// Every rank of it calls `fit` with the same weights, and with loaders of its own part. Only
  /// rank 0 writes the checkpoint.
  Team* team = &alone();
  double save_every = usual_save_interval;
};

/// Trains `model` where its parameters are, and leaves it in evaluation mode with the weights of
/// the best epoch. If a loss is NaN or infinite, it does the same at once, and throws `Diverged`.
TINY_ORTHO_API History fit(nn::Module& model, data::Loader& training, data::Loader& validation,
                           const FitOptions& options = {}, const FitHooks& hooks = {});

class Diverged : public Error {
 public:
  using Error::Error;
};

}  // namespace tiny_ortho::train

#ifndef TINY_ORTHO_COMPILED
#include "tiny_ortho/train/fit_impl.hpp"
#endif
