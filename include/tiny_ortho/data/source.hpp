// What reading class folders and reading a table have in common.
#pragma once

#include <algorithm>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "tiny_ortho/data/dataset.hpp"
#include "tiny_ortho/io/image.hpp"

namespace tiny_ortho::data {

enum class Use {
  training,  ///< it needs two classes, and a training sample of each
  scoring,   ///< it may lack some of the given classes
  looking,   ///< it may even lack labels
};

struct ReadOptions {
  std::vector<std::string> classes{};  ///< every class, in order; by default, from their names
  Use use = Use::training;
  // The rest are for tables.
  bool has_images = true;  ///< or else the rows' own numbers are the input
  std::string label{};     ///< the column; by default `label`
  std::string patient{};   ///< likewise
  /// The columns that a report may show; by default, the usual ones.
  std::vector<std::string> groups{};
  std::vector<std::string> ignore{};
  std::string encoding = "UTF-8";
};

inline Classes classes_for(const std::vector<std::string>& names, const ReadOptions& options,
                           const std::string& source) {
  const std::vector<std::string> found = without_look_alikes(names);
  if (options.use == Use::scoring) {
    const ClassFinder known(options.classes);
    for (const std::string& name : found) {
      require(known.find(name).has_value(), source, " has the class '", name,
              "', but the model knows only ", text::listed(options.classes));
    }
    return {options.classes};
  }
  constexpr std::size_t most = 1000;
  require(found.size() <= most, source, " has ", found.size(),
          " different labels, which is over the limit of ", most, " classes");
  require(options.use != Use::training || found.size() > 1, source, " has only one class, '",
          found.empty() ? "" : found.front(), "': training needs at least two");
  return options.classes.empty() ? order_classes(found) : order_classes(found, options.classes);
}

/// From now on, `dataset.read` opens each sample's file, and its errors give any place that it has.
inline void read_images_in(const std::filesystem::path& folder, Dataset& dataset) {
  // Shared, since each fold and each run has a copy of the dataset.
  const auto samples = std::make_shared<const std::vector<Sample>>(dataset.samples);
  dataset.read = [folder, samples](Index i) {
    const Sample& sample = samples->at(i);
    try {
      return read_image(folder / sample.file);
    } catch (const Error& error) {
      if (sample.place.empty()) throw;
      throw Error(sample.place, ": ", error.what());
    }
  };
}

inline void check_trainable(const Dataset& dataset, const std::string& source) {
  const std::vector<Index> counts = dataset.class_counts(Split::train);
  for (std::size_t label = 0; label < counts.size(); ++label) {
    require(counts[label] > 0, "class '", dataset.classes.names[label],
            "' has no training image in ", source);
  }
}

}  // namespace tiny_ortho::data
