// The command line of tiny-ortho. CLI11 is slow to compile, so no other file includes it.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <fstream>
#include <functional>
#include <sstream>

#include "commands.hpp"
#include "tiny_ortho/data/classes.hpp"
#include "tiny_ortho/io/file.hpp"
#include "tiny_ortho/models/registry.hpp"
#include "tiny_ortho/train/record.hpp"

namespace {

using namespace tiny_ortho;

enum ExitStatus { done = 0, failed = 1, misuse = 2 };

// CLI11's reader leaves TOML's escapes in place.
struct TomlReader : CLI::ConfigTOML {
  std::vector<CLI::ConfigItem> from_config(std::istream& input) const override {
    std::vector<CLI::ConfigItem> entries = CLI::ConfigTOML::from_config(input);
    for (CLI::ConfigItem& item : entries) {
      for (std::string& value : item.inputs) value = train::unescape(value);
    }
    return entries;
  }
};

DType parse_precision(const std::string& name) {
  require(name == "fp32" || name == "bf16", "precision: expected fp32 or bf16, got '", name, "'");
  return name == "fp32" ? DType::fp32 : DType::bf16;
}

Device parse_device(const std::string& name) {
  require(name == "cpu" || name == "cuda", "device: expected cpu or cuda, got '", name, "'");
  return name == "cpu" ? Device::cpu : Device::cuda;
}

// Adds a flag that sets `field`.
struct AddFlag {
  CLI::App* command;

  template <class Field>
  void operator()(const std::string& name, Field& field, const char* meaning) const {
    command->add_option(name == "data" ? name : "--" + name, field, meaning);
  }
  void operator()(const std::string& name, std::vector<std::string>& field,
                  const char* meaning) const {
    command->add_option("--" + name, field, meaning)
        ->delimiter(',')
        ->transform(data::trimmed)
        ->allow_extra_args(false)
        ->type_name("A,B,C");
  }
  void operator()(const std::string& name, train::Size& field, const char* meaning) const {
    parsed(name, field, meaning, train::parse_size);
  }
  void operator()(const std::string& name, Fit& field, const char* meaning) const {
    parsed(name, field, meaning, parse_fit);
  }
  void operator()(const std::string& name, train::Criterion& field, const char* meaning) const {
    parsed(name, field, meaning, train::parse_criterion);
  }
  void operator()(const std::string& name, models::Trainable& field, const char* meaning) const {
    parsed(name, field, meaning, models::parse_trainable);
  }
  void operator()(const std::string& name, DType& field, const char* meaning) const {
    parsed(name, field, meaning, parse_precision);
  }

  template <class Field>
  CLI::Option* parsed(const std::string& name, Field& field, const char* meaning,
                      Field (*parse)(const std::string&)) const {
    return command->add_option_function<std::string>(
        "--" + name, [&field, parse](const std::string& text) { field = parse(text); }, meaning);
  }
};

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", TINY_ORTHO_VERSION);
    app_.require_subcommand(0, 1);
    app_.footer(
        "Example:\n"
        "  tiny-ortho train radiographs --model resnet18 --out run\n"
        "  tiny-ortho predict run new.png");
    add_train();
    add_predict();
    add_models();
    add_info();
  }

  /// Returns false if it has dealt with --help or --version. Throws on misuse.
  bool parse(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& request) {
      app_.exit(request);
      return false;
    }
    require(!app_.get_subcommands().empty(), "name a command; --help lists them");
    if (train_command_->parsed()) complete_settings();
    if (!models_.name.empty()) models::find(models_.name);
    set_thread_count(threads_);
    return true;
  }

  void run() const {
    require_device(device_);
    const PrecisionScope scope(precision_);
    if (train_command_->parsed()) cli::train(train_, device_);
    if (app_.got_subcommand("predict")) cli::predict(predict_, device_);
    if (app_.got_subcommand("models")) cli::list_models(models_);
    if (app_.got_subcommand("info")) cli::show_info();
  }

 private:
  void add_train() {
    CLI::App* command = app_.add_subcommand("train", "Fine-tune a network on labelled images");
    for_each_setting(train_.settings, AddFlag{command});
    command->add_option("--out", train_.out, "A new folder for the model and its results")
        ->required();
    command->add_flag("--resume", train_.resume, "Go on with the run in that folder");
    command
        ->add_option("--config", config_,
                     "Settings in a file such as a run's config.toml; flags win")
        ->configurable(false);
    command->config_formatter(std::make_shared<TomlReader>());
    command->allow_config_extras(CLI::config_extras_mode::error);
    add_hardware_flags(command);
    command->footer(
        "`tiny-ortho models NAME` shows a model's defaults.\n\n"
        "Example:\n  tiny-ortho train radiographs --model resnet18 --out run");
    train_command_ = command;
  }

  void add_predict() {
    CLI::App* command = app_.add_subcommand("predict", "Classify images");
    command
        ->add_option("model", predict_.model,
                     "A run's folder or model file, a timm folder or a hub id")
        ->required();
    command->add_option("images", predict_.inputs, "Image files, or folders of them")->required();
    command->add_flag("--json", predict_.json, "One JSON object for each image, with every class");
    add_common_flags(command);
    command->footer("Example:\n  tiny-ortho predict run new.png more_images --json");
  }

  void add_models() {
    CLI::App* command = app_.add_subcommand("models", "List the architectures, or describe one");
    CLI::Option* name = command->add_option(
        "name", models_.name, "The architecture whose layers, defaults and memory to show");
    const auto add_count = [&](const char* flag, Index& field, Index least, const char* meaning) {
      command->add_option(flag, field, meaning)
          ->check(CLI::Range(least, Index{65536}))
          ->needs(name);
    };
    AddFlag{command}
        .parsed("size", models_.size, "The input: N, or WIDTHxHEIGHT", train::parse_size)
        ->needs(name);
    AddFlag{command}
        .parsed("trainable", models_.trainable, "all, head or head+norms", models::parse_trainable)
        ->needs(name);
    add_count("--class-count", models_.classes, 1, "How many classes the head has");
    add_count("--head-hidden", models_.head_hidden, 0, "The units of a second dense layer in it");
    add_count("--batch", models_.batch, 1, "The images in one training step");
    command->add_flag("--json", models_.json, "One JSON object for each architecture");
    add_common_flags(command);
    command->footer("Example:\n  tiny-ortho models resnet18 --size 320 --batch 8");
  }

  void add_info() {
    CLI::App* command =
        app_.add_subcommand("info", "Show the instruction set, threads and optional parts");
    add_common_flags(command);
    command->footer("Example:\n  tiny-ortho info");
  }

  // In `train`, the precision is among the settings.
  void add_common_flags(CLI::App* command) {
    AddFlag{command}("precision", precision_, "fp32 or bf16");
    add_hardware_flags(command);
  }

  void add_hardware_flags(CLI::App* command) {
    AddFlag{command}.parsed("device", device_, "cpu or cuda", parse_device);
    command->add_option("--threads", threads_, "How many to use; by default, one for each core");
  }

  // Flags win over the config file, and that over the model's defaults.
  void complete_settings() {
    if (!config_.empty()) {
      std::istringstream config(read_file(config_));
      train_command_->parse_from_stream(config);
    }
    require(!train_.settings.model.empty(), "--model is required; `tiny-ortho models` lists them");
    const bool has_optimizer = train_command_->count("--optimizer") > 0;
    train_.settings = train::default_settings(
        models::find(train_.settings.model),
        has_optimizer ? train_.settings.training.optimizer : "", train_.settings.trainable);
    for (CLI::Option* flag : train_command_->get_options()) {
      if (!flag->empty()) flag->run_callback();
    }
    train_.settings.check();
  }

  CLI::App app_{"Trains image classifiers and uses them. For research, not diagnosis.",
                "tiny-ortho"};
  CLI::App* train_command_ = nullptr;
  cli::TrainRequest train_;
  cli::PredictRequest predict_;
  cli::ModelsRequest models_;
  std::string config_;
  Device device_ = Device::cpu;
  DType precision_ = DType::fp32;
  int threads_ = thread_count();
};

}  // namespace

int main(int argc, char** argv) {
  ExitStatus on_error = misuse;
  try {
    CommandLine command_line;
    if (!command_line.parse(argc, argv)) return done;
    on_error = failed;
    command_line.run();
    require(std::fflush(stdout) == 0, "cannot write to standard output");
    return done;
  } catch (const std::bad_alloc&) {
    std::cerr << "tiny-ortho: out of memory; try a smaller --batch or --size\n";
    return failed;
  } catch (const std::exception& error) {
    std::cerr << "tiny-ortho: " << error.what() << '\n';
    return on_error;
  }
}
