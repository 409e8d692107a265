#pragma once

#include <filesystem>
#include <optional>

#include "tiny_ortho/train/memory.hpp"
#include "tiny_ortho/train/run_steps_impl.hpp"

namespace tiny_ortho::train {

TINY_ORTHO_API void make_splits(data::Dataset& dataset, std::uint64_t seed,
                                const data::SplitShares& shares) {
  for (const data::Split split : {data::Split::validation, data::Split::test}) {
    if (!dataset.members(split).empty() || dataset.is_synthetic) continue;
    dataset.notes.push_back(join_text(
        "no ", split, " samples were given, so some of each class are set aside, ",
        dataset.knows_patients()
            ? "patient by patient"
            : "one by one; a table with a patient column would keep each patient in one split"));
  }
  complete_splits(dataset, seed, shares);
  require(!dataset.members(data::Split::validation).empty(),
          "no samples are left for validation: each class has one training image, or one patient, "
          "or copies of one picture");
}

TINY_ORTHO_API std::optional<Results> run(const Settings& settings,
                                          const std::filesystem::path& folder,
                                          const RunOptions& options) {
  settings.check();
  require_device(options.device);
  RunFolder files(folder, config_toml(settings), options.resume, *options.team);
  const bool was_finished = files.is_finished();
  if (was_finished && !options.recalls_finished) return std::nullopt;
  fetch_weights(settings, options);
  const detail::Setup setup = detail::set_up(settings, options);
  const data::Dataset& dataset = setup.inputs->dataset();
  const models::Options& shape = setup.classifier.options();
  if (!was_finished)
    require_memory(settings, {shape.width, shape.height},
                   std::ssize(dataset.members(data::Split::train)), options.device,
                   options.team->size(), options.team->size_on_host());
  if (options.on_dataset) options.on_dataset(dataset);

  files.claim();
  if (options.recalls_finished)
    files.keep_same_inputs(record_data(*setup.inputs) + record_policy(setup.policy.get()));
  if (files.is_finished()) {  // perhaps by a twin, while this run read its images
    if (!options.recalls_finished || !options.team->leads()) return std::nullopt;
    const History history{settings.training.keep, parse_history_csv(read_file(files.history()))};
    return detail::calibrate_and_score(*setup.inputs, history, files, options).second;
  }
  const History history = detail::fit_in_folder(setup, settings, files, options);
  if (!options.team->leads()) return std::nullopt;
  return detail::conclude(*setup.inputs, settings, history, files, options);
}

}  // namespace tiny_ortho::train
