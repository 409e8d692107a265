// The commands of tiny-ortho. Each prints its results on standard output and its progress on
// standard error, and throws if it fails.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tiny_ortho/train/settings.hpp"

namespace cli {

using tiny_ortho::Device;

struct TrainRequest {
  tiny_ortho::train::Settings settings;
  std::string out;
  bool resume = false;
};

struct PredictRequest {
  std::string model;
  std::vector<std::string> inputs;
  bool json = false;
};

struct ModelsRequest {
  std::string name;
  bool json = false;
  // Each 0 stands for the architecture's own value.
  tiny_ortho::train::Size size;
  tiny_ortho::Index classes = 0;
  tiny_ortho::Index batch = 0;
  tiny_ortho::Index head_hidden = 0;
  tiny_ortho::models::Trainable trainable = tiny_ortho::models::Trainable::all;
};

void train(const TrainRequest& request, Device device);
void predict(const PredictRequest& request, Device device);
void list_models(const ModelsRequest& request);
void show_info();

}  // namespace cli
