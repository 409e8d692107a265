// The folder that a run leaves, and the rules that keep one run from harming another.
#pragma once

#include <filesystem>
#include <string>
#include <system_error>
#include <utility>

#include "tiny_ortho/core/error.hpp"
#include "tiny_ortho/io/file.hpp"
#include "tiny_ortho/train/record.hpp"

namespace tiny_ortho::train {

class RunFolder {
 public:
  /// Changes nothing on disk. Throws unless `path` is absent or empty, or, with `resume`, holds a
  /// run whose config.toml agrees with `config`.
  RunFolder(std::filesystem::path path, std::string config, bool resume)
      : path_(std::move(path)), config_text_(std::move(config)), resume_(resume) {
    check();
  }

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path config() const { return path_ / "config.toml"; }
  std::filesystem::path model() const { return path_ / "model.safetensors"; }
  std::filesystem::path checkpoint() const { return path_ / "checkpoint.safetensors"; }
  std::filesystem::path history() const { return path_ / "history.csv"; }
  std::filesystem::path predictions() const { return path_ / "predictions.csv"; }
  std::filesystem::path metrics() const { return path_ / "metrics.json"; }

  /// A run writes its metrics last.
  bool is_finished() const { return exists(metrics()); }

  /// Makes the folder this run's. It checks again, since preparing a run takes a while.
  void claim() const {
    check();
    if (!exists(config())) write_file(config(), config_text_);
  }

  /// Removes the checkpoint, and any file that a killed run was part-way through writing.
  void tidy() const {
    std::error_code ignored;  // what is left only takes room
    for (const auto& entry : std::filesystem::directory_iterator(path_, ignored)) {
      if (is_draft(entry) || entry == checkpoint()) std::filesystem::remove(entry, ignored);
    }
  }

 private:
  static bool is_draft(const std::filesystem::path& file) {
    return file.filename().string().starts_with(".partial-");
  }

  bool is_free() const {
    std::error_code failure;
    bool empty = true;
    for (const auto& entry : std::filesystem::directory_iterator(path_, failure)) {
      empty = empty && is_draft(entry);
    }
    require(!failure || failure == std::errc::no_such_file_or_directory, "cannot use ",
            path_.string(), " as a run's folder: ", failure.message());
    return empty;
  }

  void check() const {
    require(!path_.empty(), "the run's folder has no name");
    if (is_free()) return;
    require(exists(config()), path_.string(), " is not empty; choose a new folder for the run");
    require(resume_, path_.string(), " holds an earlier run; choose a new folder, or resume it");
    const std::string change = first_change(read_file(config()), config_text_);
    require(change.empty(), "cannot resume ", path_.string(), ": ", change);
  }

  std::filesystem::path path_;
  std::string config_text_;
  bool resume_;
};

}  // namespace tiny_ortho::train
