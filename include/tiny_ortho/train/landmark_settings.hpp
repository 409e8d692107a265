// Everything that decides the result of a landmark run.
#pragma once

#include "tiny_ortho/data/landmarks.hpp"
#include "tiny_ortho/models/detection/config.hpp"
#include "tiny_ortho/models/resnet.hpp"
#include "tiny_ortho/train/choices.hpp"

namespace tiny_ortho::train {

/// Start from `landmark_settings_from`. `for_each_setting` below explains each.
struct LandmarkSettings {
  std::string data;
  std::string preset = "light";
  std::string model = "resnet18";
  std::string weights;
  std::vector<std::string> landmarks;
  double spacing = 0;
  std::string patient;
  std::string encoding = "UTF-8";
  Index size = 384;
  Index size_spread = 0;
  Index grid = 40;
  Index batch = 2;
  FitOptions training{.epochs = 0, .lr = 5e-4, .warmup = 0.05, .clip = 10};
  // Stronger than a classifier's, since a hundred or so images are soon learned by heart.
  data::Augmentation augmentation{
      .rotation = 15, .zoom = 0.2, .shift = 0.1, .brightness = 0.25, .contrast = 0.3, .gamma = 0.4};
  DType precision = DType::fp32;

  detection::Config config(Index keypoints) const {
    detection::Config chosen =
        preset == "light" ? detection::light_config(keypoints) : detection::Config{keypoints};
    chosen.backbone = model;
    chosen.frozen_start = weights != "none";
    chosen.keypoint_side = grid;
    return chosen;
  }

  /// By default, enough to see about 1,600 images.
  Index epochs_for(Index images) const {
    return training.epochs > 0 ? training.epochs
                               : std::clamp<Index>(ceil_div(1600, images), 8, 200);
  }

  void check() const {
    require(!data.empty(), "data: no table, COCO file or LabelMe folder is given");
    require(size >= 32 && size <= 4096, "size: expected 32 to 4096, got ", size);
    require(size_spread >= 0 && size - size_spread >= 32, "size-spread: expected 0 to ", size - 32,
            ", got ", size_spread);
    require(grid >= 4 && grid <= 128, "grid: expected 4 to 128, got ", grid);
    require(batch >= 1, "batch: expected 1 or more, got ", batch);
    if (spacing != 0) data::checked_spacing(spacing, "spacing");
    FitOptions resolved = training;
    resolved.epochs = training.epochs < 0 ? training.epochs : epochs_for(1);
    resolved.check();
    augmentation.check();
  }
};

template <class Visit>
void for_each_setting(LandmarkSettings& settings, const Visit& visit) {
  visit("data", settings.data,
        "A table with file, NAME_x and NAME_y; a COCO file; or a folder of LabelMe files");
  visit("preset", settings.preset,
        "light, or standard: torchvision's Keypoint R-CNN R50-FPN, which needs a GPU");
  visit("model", settings.model, "The backbone: any ResNet or ResNeXt");
  visit("weights", settings.weights,
        "A ResNet's or a whole detector's: a file, a folder, a hub id or none");
  visit("landmarks", settings.landmarks, "Learn only these");
  visit("spacing", settings.spacing,
        "Millimetres for each pixel, if no table or DICOM file gives them");
  visit("patient", settings.patient,
        "The table's column of patients, if that is not named patient");
  visit("encoding", settings.encoding, "The table's text encoding, such as windows-1252");
  visit("size", settings.size, "What an image's shorter side is scaled to");
  visit("size-spread", settings.size_spread,
        "In training it is up to this much less, in steps of 32");
  visit("grid", settings.grid,
        "The cells along each side of the object; a heat map has four times as many");
  visit("batch", settings.batch, "The images in one training step");
  visit("epochs", settings.training.epochs,
        "Passes over the training images; 0 makes about 1,600 images in all");
  const auto only = [&](const std::vector<std::string>& names) {
    return [&visit, names](const char* name, auto& field, const char* meaning) {
      if (std::ranges::count(names, name) > 0) visit(name, field, meaning);
    };
  };
  for_each_setting(settings.training, only({"micro-batch", "optimizer", "lr", "schedule",
                                            "weight-decay", "warmup", "momentum", "clip", "seed"}));
  for_each_setting(settings.augmentation,
                   only({"rotation", "zoom", "shift", "brightness", "contrast", "gamma", "flip"}));
  visit("precision", settings.precision, "fp32 or bf16");
}

/// The preset's defaults, changed by `choices`, and checked.
inline LandmarkSettings landmark_settings_from(Choices choices) {
  const std::string preset = choices.contains("preset") ? choices.at("preset") : "light";
  require(preset == "light" || preset == "standard", "preset: expected light or standard, got '",
          preset, "'");
  if (preset == "standard") {
    // Detectron2's rate of 0.02 is for a batch of 16.
    choices = Choices{{"model", "resnet50"},
                      {"size", "800"},
                      {"size-spread", choices.contains("size") ? "0" : "160"},
                      {"grid", "14"},
                      {"optimizer", "sgd"}} |
              choices;
  }
  if (choices.contains("optimizer") && choices.at("optimizer") != "adamw") {
    choices = Choices{{"lr", choices.at("optimizer") == "sgd" ? "0.0025" : "0.0005"},
                      {"weight-decay", "0.0001"}} |
              choices;
  }
  LandmarkSettings settings;
  apply_choices(settings, choices);
  models::resnet_config(settings.model);
  if (settings.weights.empty()) settings.weights = models::find(settings.model).default_weights;
  settings.check();
  return settings;
}

}  // namespace tiny_ortho::train
