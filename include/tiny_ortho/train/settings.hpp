// Everything that decides the result of a run. It is what config.toml holds.
#pragma once

#include <charconv>
#include <filesystem>
#include <string>
#include <vector>

#include "tiny_ortho/data/balance.hpp"
#include "tiny_ortho/data/source.hpp"
#include "tiny_ortho/models/architecture.hpp"
#include "tiny_ortho/models/preprocessing.hpp"
#include "tiny_ortho/models/trainable.hpp"
#include "tiny_ortho/train/options.hpp"

namespace tiny_ortho::train {

/// Of the network's input. Zeros keep the size that the weights or the architecture have.
struct Size {
  Index width = 0;
  Index height = 0;
};

inline std::string to_string(const Size& size) {
  return size.width == 0 ? "" : join_text(size.width, "x", size.height);
}

/// "224", or "75x110" with the width first.
inline Size parse_size(const std::string& text) {
  Size size;
  const char* end = text.data() + text.size();
  const char* rest = std::from_chars(text.data(), end, size.width).ptr;
  size.height = rest == end ? size.width : 0;
  if (rest != end && *rest == 'x') rest = std::from_chars(rest + 1, end, size.height).ptr;
  require(rest == end && size.width > 0 && size.height > 0,
          "size: expected N or WIDTHxHEIGHT, such as 224 or 192x256, got '", text, "'");
  Image::check_size(size.width, size.height);
  return size;
}

/// Whether a value of `weights` or `policy` is a path, and not a word or a hub id.
inline bool names_a_file(const std::string& value) {
  std::error_code is_no_path;
  return value != "none" && value != "default" && value != "search" &&
         std::filesystem::exists(value, is_no_path);
}

/// Start from `default_settings`. `for_each_setting` below explains each.
struct Settings {
  std::string data;
  std::string model;
  std::string weights;
  std::vector<std::string> classes;
  std::string label;
  std::string patient;
  std::vector<std::string> groups;
  std::vector<std::string> ignore;
  std::string encoding = "UTF-8";
  Size size;
  Size inner_size;
  Fit fit = Fit::pad;
  std::string normalise = "weights";
  data::Balance balance = data::Balance::none;
  models::Trainable trainable = models::Trainable::all;
  Index head_hidden = 0;
  Index batch = 16;
  FitOptions training;
  data::Augmentation augmentation;
  std::string policy;
  std::vector<std::string> policy_search;
  DType precision = DType::fp32;

  /// Throws unless these settings make sense.
  void check() const {
    require(!data.empty(), "data: no folder or table is given");
    require(!weights.empty(), "weights: name some for ", model, ", or 'none' for a random start");
    require(weights != "none" || trainable == models::Trainable::all, "trainable: '", trainable,
            "' would leave random weights frozen; it needs pretrained ones");
    require(normalise == "weights" || normalise == "data",
            "normalise: expected weights or data, got '", normalise, "'");
    models::Head::check_hidden(head_hidden);
    require(batch >= 1, "batch: expected 1 or more, got ", batch);
    training.check();
    augmentation.check();
  }
};

template <class Visit>
void for_each_setting(Settings& settings, const Visit& visit) {
  visit("data", settings.data,
        "A folder of class folders, with or without train/ val/ test/ above, or a table");
  visit("model", settings.model, "The architecture: one that `tiny-ortho models` lists");
  visit("weights", settings.weights,
        "The weights to start from: a file, a folder, a hub id or none");
  visit("classes", settings.classes, "Every class, in order, where their names do not show it");
  visit("label", settings.label, "The table's column of labels, if it is not named label");
  visit("patient", settings.patient, "Its column of patients, if that is not named patient");
  visit("groups", settings.groups,
        "Its columns to report results by; by default age, sex, site and the like");
  visit("ignore", settings.ignore, "Columns of the table to leave out");
  visit("encoding", settings.encoding, "The table's text encoding, such as windows-1252");
  visit("size", settings.size, "The network's input: N, or WIDTHxHEIGHT");
  visit("inner-size", settings.inner_size,
        "Fit images to this smaller size, and centre them on black");
  visit("fit", settings.fit, "How images of another shape fill it: pad, stretch or crop");
  visit("normalise", settings.normalise,
        "As the weights were trained, or by z-scores of the training data: weights or data");
  visit("balance", settings.balance,
        "For rare classes: none, sampler, undersample, oversample or weights");
  visit("trainable", settings.trainable,
        "What learns: all, only the head, or head+norms with all else frozen");
  visit("head-hidden", settings.head_hidden,
        "Give the head a second dense layer, with this many units; 0 gives none");
  visit("batch", settings.batch, "The images in one training step");
  for_each_setting(settings.training, visit);
  for_each_setting(settings.augmentation, visit);
  visit("policy", settings.policy,
        "In place of the default augmentation: a policy's file, search to learn one first, none or "
        "default");
  visit("policy-search", settings.policy_search,
        "That search's settings, which are those of `tiny-ortho autoaugment`, as NAME=VALUE");
  visit("precision", settings.precision, "fp32 or bf16");
}

/// Fine-tuning from the architecture's published weights, as its family does best. Naming another
/// `optimizer`, or freezing the backbone, changes the rate and the decay to suit.
inline Settings default_settings(const models::Architecture& architecture,
                                 const std::string& optimizer = "",
                                 models::Trainable trainable = models::Trainable::all) {
  Settings settings;
  settings.model = architecture.name;
  settings.weights = architecture.default_weights;
  settings.batch = architecture.training.batch;
  settings.training.epochs = architecture.training.epochs;
  settings.training.optimizer = architecture.training.optimizer;
  settings.training.lr = architecture.training.lr;
  settings.training.weight_decay = architecture.training.weight_decay;
  settings.training.warmup = architecture.training.warmup;
  // An epoch of a table is a step or two, so it takes many to show that learning has stopped.
  if (!architecture.reads_images) settings.training.patience = 100;
  settings.trainable = trainable;
  // A low rate protects pretrained weights. With those frozen, it would only hold back the head.
  if (trainable != models::Trainable::all) settings.training.lr = FitOptions().lr;
  if (!optimizer.empty() && optimizer != settings.training.optimizer) {
    // SGD needs larger steps than Adam. Both add their decay to the gradient, which
    // would drown in as much as AdamW takes.
    if (settings.training.optimizer == "sgd") settings.training.lr /= 10;
    if (optimizer == "sgd") settings.training.lr *= 10;
    settings.training.weight_decay = optimizer == "adamw" ? FitOptions().weight_decay : 1e-4;
    settings.training.optimizer = optimizer;
  }
  return settings;
}

}  // namespace tiny_ortho::train
