// A program's command line. CLI11 is slow to compile, so only flags.cpp includes it.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tiny_ortho/data/source.hpp"
#include "tiny_ortho/train/choices.hpp"
#include "tiny_ortho/train/fit.hpp"

namespace CLI {
class App;
}

namespace cli {

/// The command line cannot be followed, whatever the files hold. The exit status is then 2.
class Misuse : public tiny_ortho::Error {
 public:
  using Error::Error;
};

/// What every command takes.
struct Hardware {
  tiny_ortho::Device device = tiny_ortho::Device::cpu;
  tiny_ortho::DType precision = tiny_ortho::DType::fp32;
  int threads = tiny_ortho::thread_count();
  bool profiles = false;
  std::string trace;
  bool finds_nan = false;
};

/// Where a job that can be resumed keeps its work.
struct Destination {
  std::string out;
  bool resume = false;
  double save_every = tiny_ortho::train::usual_save_interval;
};

/// A program or one of its commands. A name with no dashes is an argument, which is required.
class Command {
 public:
  using Take = std::function<void(const std::string&)>;

  explicit Command(CLI::App* app) : app_(app) {}

  Command add_command(const std::string& name, const std::string& purpose,
                      const std::string& example) const;
  void flag(const std::string& name, bool& field, const std::string& meaning) const;
  void option(const std::string& name, const Take& take, const std::string& meaning,
              bool is_required = false) const;
  void option(const std::string& name, std::string& field, const std::string& meaning,
              bool is_required = false) const;
  void option(const std::string& name, std::optional<double>& field,
              const std::string& meaning) const;
  void count(const std::string& name, tiny_ortho::Index& field, tiny_ortho::Index least,
             const std::string& meaning) const;
  /// It may be given several times. A `separator` also parts one value into several.
  void list(const std::string& name, std::vector<std::string>& field, const std::string& meaning,
            char separator = 0) const;
  /// A flag for each training setting but those `left_out`, and an optional argument for the data.
  void settings(tiny_ortho::train::Choices& choices,
                const std::vector<std::string>& left_out = {}) const;
  void only_settings(tiny_ortho::train::Choices& choices,
                     const std::vector<std::string>& names) const;
  void policy_search_settings(tiny_ortho::train::Choices& choices) const;
  void landmark_settings(tiny_ortho::train::Choices& choices) const;
  /// --label, --patient, --groups, --ignore and --encoding, for a command without the settings.
  void table_columns(tiny_ortho::data::ReadOptions& reading) const;
  /// --out, for a folder with these `contents`; --resume; --save-every; and --config, whose file
  /// fills in the flags that were not given.
  void destination(Destination& destination, const std::string& contents) const;
  /// --device, --threads, --profile, --trace and --find-nan; and --precision, unless that is among
  /// the settings.
  void hardware(Hardware& hardware) const;

  bool was_chosen() const;

 private:
  template <class Settings>
  void flags_for(tiny_ortho::train::Choices& choices, const std::vector<std::string>& names,
                 bool are_left_out = true) const;

  CLI::App* app_;
};

/// `describe` adds the flags, and gives the job to do once they are read. This gives the exit
/// status.
int run_program(int argc, char** argv, const std::string& name, const std::string& purpose,
                const std::string& example,
                const std::function<std::function<void()>(const Command&, Hardware&)>& describe);

/// Calls `step`, and takes its errors for the user's misuse.
template <class Step>
auto checking_usage(const Step& step) {
  try {
    return step();
  } catch (const tiny_ortho::Error& error) {
    throw Misuse(error.what());
  }
}

}  // namespace cli
