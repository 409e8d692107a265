// Everything that a stopped training needs in order to go on, in one safetensors file.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "tiny_ortho/core/tensor.hpp"
#include "tiny_ortho/io/safetensors.hpp"
#include "tiny_ortho/train/history.hpp"
#include "tiny_ortho/train/record.hpp"

namespace tiny_ortho::train {

struct Checkpoint {
  std::map<std::string, StateDict> parts;  ///< the states of the model, the optimiser and so on
  std::vector<Epoch> epochs;
  std::string record;              ///< the settings and the data: see record.hpp
  Index step = 0;                  ///< how many are done of an epoch that is under way
  std::vector<double> tally = {};  ///< its figures so far

  /// Those figures, of which the caller expects this many.
  const std::vector<double>& tally_of(std::size_t count) const {
    require(tally.size() == count, "checkpoint: expected ", count, " figures, got ", tally.size());
    return tally;
  }
};

inline void write_checkpoint(const std::filesystem::path& path, const Checkpoint& checkpoint) {
  StateDict tensors;
  for (const auto& [part, state] : checkpoint.parts) {
    for (const auto& [name, tensor] : state) tensors[join_text(part, "/", name)] = tensor;
  }
  std::vector<double> table;
  for (const auto& [number, lr, training, validation] : checkpoint.epochs) {
    table.insert(table.end(),
                 {lr, training.loss, training.accuracy, validation.loss, validation.accuracy});
  }
  tensors["history"] = Tensor::from(table, {std::ssize(checkpoint.epochs), 5});
  // Not in the metadata, which must be UTF-8, as file names need not be.
  tensors["record"] =
      Tensor::borrow(checkpoint.record.data(), {std::ssize(checkpoint.record)}, DType::uint8);
  if (checkpoint.step > 0) {
    tensors["step"] = Tensor::from<Index>({checkpoint.step}, {});
    tensors["tally"] = Tensor::from(checkpoint.tally);
  }
  // A reader of version 1 would start that epoch again, from weights that have learned part of it.
  write_safetensors(path, tensors, {{"checkpoint_version", checkpoint.step > 0 ? "2" : "1"}});
}

inline Checkpoint read_checkpoint(const std::filesystem::path& path) {
  auto [tensors, metadata] = read_safetensors(path);
  const std::string& version = metadata["checkpoint_version"];
  require(!version.empty(), path.string(), " is not a checkpoint");
  require(version == "1" || version == "2", path.string(), " has format version ", version,
          ", and this tiny_ortho reads versions 1 and 2; use a newer tiny_ortho");
  const Tensor history = tensors["history"];
  const Tensor record = tensors["record"];
  const bool is_part_way = tensors.contains("step") && tensors.contains("tally");
  require(record.defined() && history.defined() && history.rank() == 2 && history.size(1) == 5 &&
              is_part_way == (version == "2"),
          path.string(), " is not a whole checkpoint");

  Checkpoint checkpoint;
  checkpoint.record.assign(record.data<std::uint8_t>(),
                           record.data<std::uint8_t>() + record.count());
  for (Index i = 0; i < history.size(0); ++i) {
    const double* row = history.data<double>() + i * 5;
    checkpoint.epochs.push_back({i + 1, row[0], {row[1], row[2]}, {row[3], row[4]}});
  }
  if (is_part_way) {
    checkpoint.step = tensors["step"].item<Index>();
    checkpoint.tally = tensors["tally"].to_vector<double>();
    require(checkpoint.step > 0, path.string(), " is damaged: its step is ", checkpoint.step);
  }
  for (const auto& [name, tensor] : tensors) {
    const std::size_t slash = name.find('/');
    if (slash != std::string::npos) {
      checkpoint.parts[name.substr(0, slash)][name.substr(slash + 1)] = tensor;
    }
  }
  return checkpoint;
}

/// To resume from: it throws, naming the change, unless the checkpoint has this `record`.
inline Checkpoint read_checkpoint(const std::filesystem::path& path, const std::string& record) {
  Checkpoint checkpoint = read_checkpoint(path);
  const std::string change = first_change(checkpoint.record, record);
  require(change.empty(), "cannot resume from ", path.string(), ": ", change);
  return checkpoint;
}

}  // namespace tiny_ortho::train
