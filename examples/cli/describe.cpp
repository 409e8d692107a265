// tiny-ortho models, and tiny-ortho info
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "locate.hpp"
#include "tiny_ortho/io/image.hpp"
#include "tiny_ortho/tiny_ortho.hpp"

namespace cli {
namespace {

using namespace tiny_ortho;

// With ImageNet's head, as papers count them.
Index parameter_count(const models::Architecture& architecture) {
  const DeviceScope shapes_only(Device::meta);
  const auto model = models::create(architecture.name, {.classes = 1000});
  Index count = 0;
  for (const Tensor& parameter : model->parameters()) count += parameter.count();
  return count;
}

nlohmann::ordered_json facts_about(const models::Architecture& architecture) {
  const train::Settings defaults = train::default_settings(architecture);
  const Preprocessing& input = architecture.preprocessing;
  return {{"name", defaults.model},
          {"parameters", parameter_count(architecture)},
          {"size", to_string(train::Size{input.width, input.height})},
          {"weights", defaults.weights},
          {"optimizer", defaults.training.optimizer},
          {"lr", defaults.training.lr},
          {"weight_decay", defaults.training.weight_decay},
          {"warmup", defaults.training.warmup},
          {"batch", defaults.batch},
          {"epochs", defaults.training.epochs}};
}

void print_model(const models::Architecture& architecture, bool json) {
  const nlohmann::ordered_json facts = facts_about(architecture);
  if (json) return fmt::print("{}\n", facts.dump());
  for (const auto& [name, value] : facts.items()) {
    fmt::print("{:<13} {}\n", name, value.is_string() ? value.get<std::string>() : value.dump());
  }
}

}  // namespace

void list_models(const ModelsRequest& request) {
  if (!request.name.empty()) return print_model(models::find(request.name), request.json);
  if (!request.json) fmt::print("{:<30} {:>10}  {}\n", "name", "parameters", "default weights");
  for (const models::Architecture& architecture : models::all()) {
    if (request.json) {
      print_model(architecture, true);
    } else {
      fmt::print("{:<30} {:>10}  {}\n", architecture.name, parameter_count(architecture),
                 architecture.default_weights);
    }
  }
}

void show_info() {
  const auto row = [](const char* name, const auto& value) {
    fmt::print("{:<16} {}\n", name, value);
  };
  row("version", TINY_ORTHO_VERSION);
  row("instruction set", join_text(cpu::instruction_set()));
  row("threads", thread_count());
  row("JPEG decoder", jpeg_decoder());
  row("CUDA", gpu != nullptr ? gpu->describe() : "not in this build");
#ifdef TINY_ORTHO_HUB
  row("hub downloads", "yes, into " + hub::default_cache().string());
#else
  row("hub downloads", "no");
#endif
}

}  // namespace cli
