// A dataset's samples in the form that a network takes them.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "tiny_ortho/core/tensor.hpp"
#include "tiny_ortho/data/augment.hpp"
#include "tiny_ortho/data/dataset.hpp"

namespace tiny_ortho::data {

class Inputs {
 public:
  explicit Inputs(Dataset dataset) : dataset_(std::move(dataset)) {}
  Inputs(const Inputs&) = delete;
  Inputs& operator=(const Inputs&) = delete;
  virtual ~Inputs() = default;

  const Dataset& dataset() const { return dataset_; }
  /// To split it. Its samples must stay the same ones.
  Dataset& dataset() { return dataset_; }

  /// Of one sample.
  virtual Shape shape() const = 0;
  /// Any thread may ask.
  virtual void write(Index sample, const Augmentation& augmentation, Random random,
                     std::span<float> input) const = 0;
  /// A hash, by which a resumed run notices that a sample has changed.
  virtual std::uint64_t fingerprint(Index sample) const = 0;

  /// These samples as they are, on the CPU.
  Tensor batch_of(std::span<const Index> samples) const {
    Tensor batch =
        Tensor::empty(shape().inserting(0, std::ssize(samples)), DType::fp32, Device::cpu);
    const std::span<float> values(batch.mutable_data<float>(), batch.count());
    const Index each = batch.stride(0);
    parallel_for(std::ssize(samples), [&](Index i) {
      write(samples[i], Augmentation::none(), Random(0), values.subspan(i * each, each));
    });
    return batch;
  }

 private:
  Dataset dataset_;
};

}  // namespace tiny_ortho::data
