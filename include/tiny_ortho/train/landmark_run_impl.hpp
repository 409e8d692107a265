// A landmark run's steps, and the text of its files.
#pragma once

#include "tiny_ortho/io/json.hpp"
#include "tiny_ortho/train/config.hpp"
#include "tiny_ortho/train/landmark_trainer_impl.hpp"
#include "tiny_ortho/train/memory.hpp"
#include "tiny_ortho/train/run_folder.hpp"

namespace tiny_ortho::train {
namespace detail {

inline std::string config_toml(LandmarkSettings settings) {
  settings.data = absolute_if_path(settings.data);
  settings.weights = absolute_if_path(settings.weights);
  return config_heading("tiny-ortho landmarks train") + record_settings(settings);
}

inline std::string history_csv(const std::vector<LandmarkEpoch>& epochs) {
  std::string table =
      "epoch," + text::listed({detection::loss_names.begin(), detection::loss_names.end()}, ",") +
      ",validation_error\n";
  for (std::size_t i = 0; i < epochs.size(); ++i) {
    table += join_text(i + 1);
    for (const double figure : figures_of({epochs[i]})) table += join_text(",", figure);
    table += "\n";
  }
  return table;
}

inline std::vector<LandmarkEpoch> read_landmark_history(const std::filesystem::path& path) {
  std::vector<double> figures;
  for (const std::string& line : text::split(read_file(path), '\n')) {
    const std::vector<std::string> cells = text::split(line, ',');
    for (std::size_t i = 1; i < cells.size(); ++i) {
      if (const std::optional<double> figure = text::number(cells[i])) figures.push_back(*figure);
    }
  }
  return epochs_in(figures);
}

inline std::string points_csv(const LandmarkResults& results) {
  std::string table = "file,split," + points_header(results.set.names);
  for (std::size_t i = 0; i < results.findings.size(); ++i) {
    const data::Sample& sample = results.set.images.samples[i];
    table += join_text(
        text::csv_cell(sample.file, "./"), ",", sample.split, ",",
        points_row(results.findings[i], results.set.annotations[i].spacing, results.set.names));
  }
  return table;
}

inline nlohmann::ordered_json as_json(const eval::LandmarkMetrics& metrics) {
  using nlohmann::ordered_json;
  const auto figure = [](eval::Figure value) {
    return value ? ordered_json(*value) : ordered_json();
  };
  ordered_json stored = {{"points", metrics.points},
                         {"missed", metrics.missed},
                         {"rmse_px", figure(metrics.rmse_pixels)},
                         {"mean_error_px", figure(metrics.mean_pixels)},
                         {"pdj", figure(metrics.pdj)},
                         {"mean_error_mm", figure(metrics.mean_millimetres)}};
  for (std::size_t i = 0; i < eval::success_limits.size(); ++i)
    stored["success_rate"][join_text(eval::success_limits[i], "mm")] =
        figure(metrics.success_rates[i]);
  return stored;
}

inline std::string metrics_json(const LandmarkResults& results) {
  nlohmann::ordered_json all = {{"landmarks", results.set.names},
                                {"kept_epoch", best_epoch(results.epochs)}};
  for (const data::Split split : {data::Split::validation, data::Split::test}) {
    auto& own = all[to_string(split)];
    const std::vector<Index> members = results.set.images.members(split);
    if (members.empty()) continue;
    const std::vector<eval::PointError> errors = results.errors_of(split);
    own = as_json(eval::measure_landmarks(errors));
    own["images"] = members.size();
    own["undetected"] =
        std::ranges::count_if(members, [&](Index i) { return !results.findings[i]; });
    for (Index i = 0; i < std::ssize(results.set.names); ++i)
      own["per_landmark"][results.set.names[i]] =
          as_json(eval::measure_landmarks(eval::of_landmark(errors, i)));
    if (!results.measurements.contains(split)) continue;
    for (const auto& [name, unit, count, mean_absolute, bias] : results.measurements.at(split))
      own["measurements"][name] = {{"unit", unit},
                                   {"images", count},
                                   {"mean_absolute_error", mean_absolute},
                                   {"bias", bias}};
  }
  return all.dump(2) + "\n";
}

inline void require_learnable(const data::LandmarkSet& set) {
  require(std::ranges::any_of(
              set.images.members(data::Split::validation),
              [&](Index i) { return data::box_round(set.annotations[i].points).has_value(); }),
          "no validation image has a landmark, so there is nothing to choose an epoch by");
  const std::vector<Index> training = set.images.members(data::Split::train);
  for (std::size_t i = 0; i < set.names.size(); ++i) {
    require(
        std::ranges::any_of(
            training, [&](Index sample) { return set.annotations[sample].points[i].has_value(); }),
        "no training image has the landmark ", set.names[i], "; --landmarks lists those to learn");
  }
}

// Which regions the heads see depends on values, so only the backbone can be traced. The heads'
// largest tensors are counted instead.
inline MemoryNeed memory_of_training(const FittedLandmarks& images,
                                     const LandmarkSettings& settings) {
  const std::vector<Index> training = images.set.images.members(data::Split::train);
  const Image typical = images.image(training.at(0));
  const Shape shape{round_up(typical.height(), 32), round_up(typical.width(), 32), 3};
  const detection::Config config = settings.config(std::ssize(images.set.names));
  const auto bytes_for = [=, dtype = settings.precision](Index batch) {
    const PrecisionScope precision(dtype);
    return models::peak_bytes([&] {
      detection::KeypointRcnn network(config);
      std::vector<Tensor> kept;
      for (const Tensor& parameter : network.parameters())  // Adam's two moments
        kept.push_back(zeros({2, parameter.count()}));
      const Index cells = config.keypoint_side * config.keypoint_side;
      const Index channels =
          config.keypoint_depth * config.keypoint_width + 4 * 16 * config.keypoints;
      kept.push_back(zeros({batch * config.keypoint_regions, cells, channels}, dtype));
      Tensor total = zeros({}, dtype);
      for (const Tensor& map : network.backbone().pyramid_of(zeros(shape.inserting(0, batch))).maps)
        total = total + sum(square(map));
      total.backward();
    });
  };
  return {.job = join_text("the detector in batches of ", settings.batch),
          .bytes_for = bytes_for,
          .samples = settings.training.micro_batch.largest_piece_of(
              std::min(settings.batch, std::ssize(training))),
          .fewest = 1,
          .advice = micro_batch_advice};
}

// From the first epoch on, the folder holds the best detector so far.
inline std::vector<LandmarkEpoch> fit_in_folder(LandmarkDetector& detector,
                                                const FittedLandmarks& images,
                                                const LandmarkSettings& settings,
                                                const RunFolder& folder,
                                                const LandmarkRunOptions& options) {
  const PrecisionScope precision(settings.precision);
  detector.network().to(options.run.device);
  LandmarkTrainer trainer(detector, images, settings, folder.checkpoint(), options.run.save_every);
  while (std::ssize(trainer.epochs()) < trainer.all_epochs()) {
    trainer.run_epoch(options.run.on_step);
    if (best_epoch(trainer.epochs()) == std::ssize(trainer.epochs()))
      save_detector(folder.model(), detector);
    write_file(folder.history(), history_csv(trainer.epochs()));
    if (options.on_epoch) options.on_epoch(trainer.epochs(), trainer.all_epochs());
    trainer.save();
  }
  return trainer.epochs();
}

}  // namespace detail

TINY_ORTHO_API std::string points_header(const std::vector<std::string>& names) {
  std::string header = "spacing,score,note";
  for (const std::string& name : names) {
    for (const char* ending : {"_x", "_y", "_confidence"})
      header += "," + text::csv_cell(name + ending);
  }
  return header + "\n";
}

TINY_ORTHO_API std::string points_row(const std::optional<LandmarkFinding>& finding,
                                      std::optional<Place> spacing,
                                      const std::vector<std::string>& names) {
  std::string row = spacing && spacing->real() == spacing->imag() ? join_text(spacing->real()) : "";
  if (!finding) return row + ",,no detection" + std::string(3 * names.size(), ',') + "\n";
  row += "," + text::fixed(finding->score, 4) + "," + text::csv_cell(note_on(*finding, names));
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::optional<Place>& point = finding->points[i];
    row += point ? join_text(",", text::fixed(point->real(), 2), ",", text::fixed(point->imag(), 2))
                 : ",,";
    row += "," + text::fixed(finding->confidences[i], 4);
  }
  return row + "\n";
}

TINY_ORTHO_API std::optional<LandmarkResults> run_landmarks(data::LandmarkSet set,
                                                            const LandmarkSettings& settings,
                                                            const std::filesystem::path& folder,
                                                            const LandmarkRunOptions& options) {
  const RunOptions& run = options.run;
  settings.check();
  require_device(run.device);
  RunFolder files(folder, detail::config_toml(settings), run.resume);
  if (files.is_finished() && !run.recalls_finished) return std::nullopt;

  for (std::string& name : set.names) name = as_utf8(name);
  manual_seed(settings.training.seed);
  LandmarkDetector detector(set.names, settings.config(std::ssize(set.names)), settings.size);
  if (settings.weights != "none")
    load_pretrained(detector, run.locate ? run.locate(settings.weights)
                                         : std::filesystem::path(settings.weights));
  detail::FittedLandmarks images(std::move(set), settings.size, run.on_reading);
  make_splits(images.set.images, settings.training.seed, {.validation = 0.1});
  detail::require_learnable(images.set);
  if (!files.is_finished())
    detail::memory_of_training(images, settings).check(room_for_tensors(run.device));
  if (run.on_dataset) run.on_dataset(images.set.images);

  files.claim();
  if (run.recalls_finished) files.keep_same_inputs(images.record());
  LandmarkResults results{images.set,
                          files.is_finished()
                              ? detail::read_landmark_history(files.history())
                              : detail::fit_in_folder(detector, images, settings, files, options)};

  // From the saved file and in fp32, so that `landmarks predict` gives these very points.
  const PrecisionScope precision(DType::fp32);
  detector = load_detector(files.model());
  detector.network().to(run.device);
  for (Index i = 0, count = std::ssize(images.sizes); i < count; ++i) {
    results.findings.push_back(images.find(detector, i));
    if (run.on_predicting) run.on_predicting(i + 1, count);
  }
  write_file(folder / "points.csv", detail::points_csv(results));
  if (options.on_results) options.on_results(folder, settings, results);
  files.finish(detail::metrics_json(results));
  return results;
}

}  // namespace tiny_ortho::train
