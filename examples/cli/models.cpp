// tiny-ortho models
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "tiny_ortho/models/registry.hpp"
#include "tiny_ortho/models/summary.hpp"

namespace cli {
namespace {

using namespace tiny_ortho;
using Json = nlohmann::ordered_json;

using text::with_commas;

// Each 0 stands for the architecture's own value.
struct ModelsRequest {
  std::string name;
  bool json = false;
  train::Size size;
  Index classes = 0;
  Index batch = 0;
  Index head_hidden = 0;
  models::Trainable trainable = models::Trainable::all;
};

std::string input_text(const models::Architecture& architecture, const models::Options& options) {
  if (!architecture.reads_images) return join_text(options.width);
  return to_string(train::Size{options.width, options.height});
}

// One architecture, as the request's flags shape it.
class Description {
 public:
  Description(const models::Architecture& architecture, const ModelsRequest& request)
      : architecture_(architecture),
        options_(architecture.completed({.classes = request.classes,
                                         .width = request.size.width,
                                         .height = request.size.height,
                                         .head_hidden = request.head_hidden})),
        settings_(train::default_settings(architecture, "", request.trainable)),
        summary_(summarise(architecture, options_)) {
    if (request.batch > 0) settings_.batch = request.batch;
  }

  void print_row() const {
    fmt::print("{:<30} {:>8} {:>12} {:>15}  {}\n", architecture_.name,
               input_text(architecture_, options_), with_commas(summary_.parameters),
               with_commas(summary_.multiply_adds), architecture_.default_weights);
  }

  Json facts() const {
    const Preprocessing& steps = architecture_.preprocessing;
    Json facts = {{"name", settings_.model},
                  {"parameters", summary_.parameters},
                  {"multiply_adds", summary_.multiply_adds},
                  {"size", input_text(architecture_, options_)},
                  {"classes", options_.classes},
                  {"weights", settings_.weights},
                  {"head", architecture_.head},
                  {"optimizer", settings_.training.optimizer},
                  {"lr", settings_.training.lr},
                  {"weight_decay", settings_.training.weight_decay},
                  {"warmup", settings_.training.warmup},
                  {"batch", settings_.batch},
                  {"epochs", settings_.training.epochs}};
    if (!architecture_.reads_images) return facts;
    const Extent grid = summary_.grad_cam_grid;
    facts["interpolation"] = to_string(steps.interpolation);
    facts["crop_fraction"] = steps.crop_fraction;
    // By way of text, or the float 0.485 would show as 0.48500001430511475.
    facts["mean"] = Json::parse(fmt::format("[{}]", fmt::join(steps.mean, ",")));
    facts["deviation"] = Json::parse(fmt::format("[{}]", fmt::join(steps.deviation, ",")));
    facts["grad_cam_layer"] = architecture_.grad_cam.name;
    facts["grad_cam_grid"] = to_string(train::Size{grid.width, grid.height});
    return facts;
  }

  void print_json_with_layers() const {
    Json all = facts();
    all["training_bytes"] = training_bytes();
    for (const auto& [name, output, parameters, multiply_adds] : summary_.layers) {
      all["layers"].push_back({{"name", name},
                               {"output", std::vector(output.begin(), output.end())},
                               {"parameters", parameters},
                               {"multiply_adds", multiply_adds}});
    }
    fmt::print("{}\n", all.dump());
  }

  void print_with_layers() const {
    const Index megabytes = ceil_div(training_bytes(), 1'000'000);
    std::size_t widest = 5;
    for (const models::Layer& layer : summary_.layers) widest = std::max(widest, layer.name.size());
    const auto row = [&](const auto&... cells) {
      fmt::print("{1:<{0}}  {2:<16} {3:>12} {4:>15}\n", widest, cells...);
    };
    row("layer", "output", "parameters", "multiply-adds");
    for (const auto& [name, output, parameters, multiply_adds] : summary_.layers) {
      row(name, output.rank() > 0 ? to_string(output) : "", with_commas(parameters),
          with_commas(multiply_adds));
    }
    row("total", "", with_commas(summary_.parameters), with_commas(summary_.multiply_adds));

    fmt::print("\n");
    const Json all = facts();
    for (const auto& [name, value] : all.items()) {
      fmt::print("{:<15} {}\n", name, value.is_string() ? value.get<std::string>() : value.dump());
    }
    fmt::print("\nTraining {} in batches of {} needs about {} MB of memory for tensors.\n",
               to_string(settings_.trainable), settings_.batch, with_commas(megabytes));
  }

 private:
  Index training_bytes() const {
    return training_memory(architecture_, options_, settings_.batch, settings_.trainable);
  }

  const models::Architecture& architecture_;
  models::Options options_;
  train::Settings settings_;
  models::Summary summary_;
};

void list_models(const ModelsRequest& request) {
  if (!request.name.empty()) {
    const Description description(*checking_usage([&] { return &models::find(request.name); }),
                                  request);
    return request.json ? description.print_json_with_layers() : description.print_with_layers();
  }
  if (!request.json) {
    fmt::print("{:<30} {:>8} {:>12} {:>15}  {}\n", "name", "input", "parameters", "multiply-adds",
               "default weights");
  }
  for (const models::Architecture& architecture : models::all()) {
    const Description description(architecture, request);
    if (request.json) fmt::print("{}\n", description.facts().dump());
    if (!request.json) description.print_row();
  }
}

}  // namespace

Job models_command(const Command& command) {
  const auto request = std::make_shared<ModelsRequest>();
  command.option("name", request->name,
                 "The architecture whose layers, defaults and memory to show");
  command.flag("--json", request->json, "One JSON object for each architecture");
  command.option(
      "--size", [request](const std::string& size) { request->size = train::parse_size(size); },
      "The input: N, or WIDTHxHEIGHT");
  command.option(
      "--trainable",
      [request](const std::string& parts) { request->trainable = models::parse_trainable(parts); },
      "all, head or head+norms");
  command.count("--class-count", request->classes, 1, "How many classes the head has");
  command.count("--head-hidden", request->head_hidden, 0,
                "The units of a second dense layer in it");
  command.count("--batch", request->batch, 1, "The images in one training step");
  return [request](const Hardware& /*hardware*/) {
    if (request->name.empty() && request->size.width > 0)
      throw Misuse("--size needs a model's name");
    list_models(*request);
  };
}

}  // namespace cli
