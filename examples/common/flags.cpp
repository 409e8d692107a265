#include "flags.hpp"

#include <CLI/CLI.hpp>
#include <iostream>
#include <sstream>

#include "interrupts.hpp"
#include "ranks.hpp"
#include "tiny_ortho/autograd/watch.hpp"
#include "tiny_ortho/io/file.hpp"
#include "tiny_ortho/report/profile.hpp"
#include "tiny_ortho/train/landmark_settings.hpp"
#include "tiny_ortho/train/record.hpp"

namespace cli {
namespace {

using namespace tiny_ortho;
using Words = std::vector<std::string>;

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

Device parse_device(const std::string& name) {
  require(name == "cpu" || name == "cuda", "device: expected cpu or cuda, got '", name, "'");
  return name == "cpu" ? Device::cpu : Device::cuda;
}

bool can_resume(const CLI::App& command) {
  return command.get_option_no_throw("--resume") != nullptr ||
         std::ranges::any_of(command.get_subcommands(),
                             [](const CLI::App* part) { return can_resume(*part); });
}

void read_config(CLI::App& command) {
  for (CLI::App* part : command.get_subcommands()) read_config(*part);
  const CLI::Option* option = command.get_option_no_throw("--config");
  if (option == nullptr || option->empty()) return;
  std::istringstream config(read_file(option->as<std::string>()));
  command.parse_from_stream(config);
}

}  // namespace

Command Command::add_command(const std::string& name, const std::string& purpose,
                             const std::string& example) const {
  app_->require_subcommand(0, 1);
  return Command(app_->add_subcommand(name, purpose)->footer("Example:\n  " + example));
}

void Command::flag(const std::string& name, bool& field, const std::string& meaning) const {
  app_->add_flag(name, field, meaning);
}

void Command::option(const std::string& name, const Take& take, const std::string& meaning,
                     bool is_required) const {
  app_->add_option_function<std::string>(name, take, meaning)->required(is_required);
}

void Command::option(const std::string& name, std::string& field, const std::string& meaning,
                     bool is_required) const {
  option(
      name, [&field](const std::string& value) { field = value; }, meaning, is_required);
}

void Command::option(const std::string& name, std::optional<double>& field,
                     const std::string& meaning) const {
  const auto take = [name, &field](const std::string& value) {
    field = text::number(value);
    require(field.has_value(), name, ": expected a number, got '", value, "'");
  };
  option(name, take, meaning);
}

void Command::count(const std::string& name, Index& field, Index least,
                    const std::string& meaning) const {
  app_->add_option(name, field, meaning)->check(CLI::Range(least, Index{65536}));
}

void Command::list(const std::string& name, Words& field, const std::string& meaning,
                   char separator) const {
  CLI::Option* option = app_->add_option(name, field, meaning);
  if (!name.starts_with('-')) option->required();
  if (name.starts_with('-')) option->allow_extra_args(false);
  if (separator != 0) option->delimiter(separator)->transform(text::trimmed);
}

template <class Settings>
void Command::flags_for(train::Choices& choices, const Words& names, bool are_left_out) const {
  Settings any;
  for_each_setting(
      any, [&]<class Field>(const std::string& name, const Field& /*field*/, const char* meaning) {
        if ((std::ranges::count(names, name) > 0) == are_left_out) return;
        if constexpr (std::is_same_v<Field, Words>) {
          const auto take = [name, &choices](const Words& items) {
            choices[name] = text::listed(items, "\n");
          };
          app_->add_option_function<Words>("--" + name, take, meaning)
              ->delimiter(',')
              ->transform(text::trimmed)
              ->allow_extra_args(false)
              ->type_name("A,B,C");
        } else {
          option(
              name == "data" ? name : "--" + name,
              [name, &choices](const std::string& value) { choices[name] = value; }, meaning);
        }
      });
}

void Command::settings(train::Choices& choices, const Words& left_out) const {
  flags_for<train::Settings>(choices, left_out);
}

void Command::only_settings(train::Choices& choices, const Words& names) const {
  flags_for<train::Settings>(choices, names, false);
}

void Command::policy_search_settings(train::Choices& choices) const {
  flags_for<train::PolicySearchOptions>(choices, {});
}

void Command::landmark_settings(train::Choices& choices) const {
  flags_for<train::LandmarkSettings>(choices, {});
}

void Command::table_columns(data::ReadOptions& reading) const {
  option("--label", reading.label, "The table's column of labels, if it is not named label");
  option("--patient", reading.patient, "Its column of patients, if that is not named patient");
  list("--groups", reading.groups, "Its columns to report results by", ',');
  list("--ignore", reading.ignore, "Its columns to leave out", ',');
  option("--encoding", reading.encoding, "Its text encoding, such as windows-1252");
}

void Command::destination(Destination& destination, const std::string& contents) const {
  option("--out", destination.out, "A new folder for " + contents, true);
  flag("--resume", destination.resume, "Go on with the job in that folder");
  app_->add_option("--save-every", destination.save_every,
                   "The seconds between checkpoints within an epoch")
      ->check(CLI::NonNegativeNumber)
      ->capture_default_str();
  app_->add_option("--config", "Settings in a file such as a run's config.toml; flags win")
      ->type_name("FILE")
      ->configurable(false);
  app_->config_formatter(std::make_shared<TomlReader>());
  app_->allow_config_extras(CLI::config_extras_mode::error);
}

void Command::hardware(Hardware& hardware) const {
  option(
      "--device", [&](const std::string& name) { hardware.device = parse_device(name); },
      "cpu or cuda");
  app_->add_option("--threads", hardware.threads, "How many to use; by default, one for each core");
  flag("--profile", hardware.profiles, "At the end, print where the time and memory went");
  option("--trace", hardware.trace,
         "Also write each op's times to this new file, which Perfetto opens");
  flag("--find-nan", hardware.finds_nan, "Stop at the first NaN, and name its op and module; slow");
  if (app_->get_option_no_throw("--precision") != nullptr) return;
  option(
      "--precision",
      [&](const std::string& name) { hardware.precision = train::parse_precision(name); },
      "fp32 or bf16");
}

bool Command::was_chosen() const { return app_->parsed(); }

namespace {

void profile(const std::function<void()>& job, const Hardware& hardware) {
  if (hardware.device != Device::cpu)
    throw Misuse("--profile: it times only the CPU; use Nsight Systems for a GPU");
  require(!std::filesystem::exists(hardware.trace), hardware.trace,
          " exists already; choose a new name");
  const Profiler profiler;
  job();
  std::cerr << report::profile_tables(profiler);
  if (!hardware.trace.empty()) write_file(hardware.trace, report::profile_trace(profiler));
}

}  // namespace

int run_program(int argc, char** argv, const std::string& name, const std::string& purpose,
                const std::string& example,
                const std::function<std::function<void()>(const Command&, Hardware&)>& describe) {
  enum Status { done = 0, failed = 1, misuse = 2 };
  const auto complain = [&](const char* reason, Status status) {
    report_failure(join_text(name, ": ", reason), status);
    return status;
  };
  CLI::App app(purpose + " For research, not diagnosis.", name);
  Status on_error = misuse;
  try {
    app.set_version_flag("--version", TINY_ORTHO_VERSION);
    app.footer("Example:\n  " + example);
    join_ranks(name);
    Hardware hardware;
    const std::function<void()> job = describe(Command(&app), hardware);
    app.parse(argc, argv);
    read_config(app);
    set_thread_count(hardware.threads);

    on_error = failed;
    if (can_resume(app)) save_when_interrupted({argv, argv + argc});
    require_device(hardware.device);
    const PrecisionScope scope(hardware.precision);
    if (hardware.finds_nan && hardware.device != Device::cpu)
      throw Misuse("--find-nan: a GPU replays its steps unseen, so use the CPU");
    const auto nan_check = hardware.finds_nan ? std::make_unique<NanCheck>() : nullptr;
    if (team().leads() && (hardware.profiles || !hardware.trace.empty())) {
      profile(job, hardware);
    } else {
      job();
    }
    require(std::fflush(stdout) == 0 && std::ferror(stdout) == 0,
            "cannot write to standard output");
    leave_ranks();
    return done;
  } catch (const CLI::Success& request) {
    leave_ranks();
    return app.exit(request);
  } catch (const train::Stopped&) {
    static_cast<void>(std::fflush(stdout));
    report_failure(how_to_resume(), failed);
    end_as_interrupted();
  } catch (const std::bad_alloc&) {
    return complain(
        "out of memory; a smaller model needs less, and so does a training with --micro-batch",
        failed);
  } catch (const Misuse& error) {
    return complain(error.what(), misuse);
  } catch (const std::exception& error) {
    return complain(error.what(), on_error);
  }
}

}  // namespace cli
