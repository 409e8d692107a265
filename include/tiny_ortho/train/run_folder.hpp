// The folder that a run leaves, and the rules that keep one run from harming another.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <system_error>
#include <utility>

#include "tiny_ortho/core/error.hpp"
#include "tiny_ortho/core/system.hpp"
#include "tiny_ortho/data/run_mark.hpp"
#include "tiny_ortho/io/file.hpp"
#include "tiny_ortho/train/record.hpp"
#include "tiny_ortho/train/team.hpp"

namespace tiny_ortho::train {

class RunFolder {
 public:
  /// Throws unless `path` is free, or, with `resume`, holds a stopped run
  /// whose config.toml agrees with `config`. While this object lives, other runs are kept out.
  /// In a team, that is rank 0's job.
  RunFolder(std::filesystem::path path, std::string config, bool resume, Team& team = alone())
      : path_(std::move(path)), config_text_(std::move(config)), resume_(resume), team_(&team) {
    require(!path_.empty(), "the run's folder has no name");
    if (!team.leads()) return;
    lock_and_check();
    if (exists(metrics())) tidy();  // it may have been killed at the very end
  }

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path config() const { return path_ / "config.toml"; }
  std::filesystem::path model() const { return path_ / "model.safetensors"; }
  std::filesystem::path checkpoint() const { return path_ / "checkpoint.safetensors"; }
  std::filesystem::path policy() const { return path_ / "policy.json"; }
  std::filesystem::path policy_checkpoint() const {
    return path_ / "policy_checkpoint.safetensors";
  }
  std::filesystem::path history() const { return path_ / "history.csv"; }
  std::filesystem::path test_history() const { return path_ / "test_history.csv"; }
  std::filesystem::path predictions() const { return path_ / "predictions.csv"; }
  std::filesystem::path metrics() const { return path_ / "metrics.json"; }

  /// A run writes its metrics last. Every rank must ask, as for `claim`.
  bool is_finished() const { return team_->leader_says(team_->leads() && exists(metrics())); }

  /// Makes the folder this run's. It checks again, since preparing a run takes a while.
  void claim() {
    if (team_->leads()) make_own();
    team_->wait_for_all();
  }

  /// For results that must stay comparable. It keeps the `record` of their inputs, and throws if an
  /// earlier one differs.
  void keep_same_inputs(const std::string& record) const {
    if (!team_->leads()) return;
    const std::filesystem::path kept = path_ / "inputs.txt";
    if (!exists(kept)) return write_file(kept, record);
    const std::string change = first_change(read_file(kept), record);
    require(change.empty(), "cannot resume ", path_.string(), ": ", change);
  }

  /// Marks the run as finished, so write all else first.
  void finish(const std::string& metrics_json) const {
    write_file(metrics(), metrics_json);
    tidy();
  }

  /// Removes the checkpoints, and any file that a killed run was part-way through writing.
  void tidy() const {
    if (!team_->leads()) return;
    std::error_code ignored;  // what is left only takes room
    std::filesystem::remove(checkpoint(), ignored);
    std::filesystem::remove(policy_checkpoint(), ignored);
    remove_drafts(path_);
  }

 private:
  void make_own() {
    std::error_code failure;
    std::filesystem::create_directories(path_, failure);
    if (failure)
      throw FileError("cannot use ", path_.string(), " as a run's folder: ", failure.message());
    lock_and_check();
    const bool has_new_micro_batch =
        !is_free() && !exists(metrics()) && read_file(config()) != config_text_;
    if (is_free() || has_new_micro_batch) write_file(config(), config_text_);
    resume_ = true;  // what it holds from now on is this run's own
  }

  // Another run's folder may lie within, and that run may be writing.
  static void remove_drafts(const std::filesystem::path& folder) {
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
      if (DraftFile::is_draft(entry)) {
        std::filesystem::remove(entry, ignored);
      } else if (is_directory(entry.symlink_status(ignored)) && !data::is_training_run(entry)) {
        remove_drafts(entry);
      }
    }
  }

  // A run that failed before its first model left only its settings, and nothing to protect.
  bool is_free() const {
    std::error_code failure;
    bool empty = true;
    for (const auto& entry : std::filesystem::directory_iterator(path_, failure)) {
      const bool is_hidden = entry.path().filename().string().starts_with('.');
      empty = empty && (is_hidden || (entry == config() && data::is_training_run(path_)));
    }
    require(!failure || failure == std::errc::no_such_file_or_directory, "cannot use ",
            path_.string(), " as a run's folder: ", failure.message());
    return empty;
  }

  void lock_and_check() {
    require(!lock_.emplace(path_.string()).refused(), path_.string(),
            " is in use by a run that is still going; choose a new folder, or stop that run");
    if (is_free()) return;
    require(data::is_training_run(path_), path_.string(),
            " is not empty; choose a new folder for the run");
    require(resume_, path_.string(), " holds an earlier run; choose a new folder",
            exists(metrics()) ? "" : ", or resume it");
    const std::string change = first_change(read_file(config()), config_text_);
    require(change.empty(), "cannot resume ", path_.string(), ": ", change);
  }

  std::filesystem::path path_;
  std::string config_text_;
  bool resume_;
  Team* team_;
  std::optional<os::FolderLock> lock_;
};

}  // namespace tiny_ortho::train
