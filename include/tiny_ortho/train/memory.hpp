// Refusing a training that cannot fit. Linux would let it start, and kill it without a word.
#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <string>

#include "tiny_ortho/core/backend.hpp"
#include "tiny_ortho/core/system.hpp"
#include "tiny_ortho/core/text.hpp"
#include "tiny_ortho/models/registry.hpp"
#include "tiny_ortho/models/summary.hpp"
#include "tiny_ortho/train/settings.hpp"

namespace tiny_ortho::train {

/// The bytes that tensors could take on `device`, with those that they take already. The host's are
/// shared among its `processes`.
inline Index room_for_tensors(Device device, Index processes = 1) {
  if (device == Device::cuda && gpu != nullptr) return gpu->room();
  const auto available = os::available_memory();
  return available ? *available / processes + host_memory().stats().reserved
                   : std::numeric_limits<Index>::max();
}

/// What one step of a training takes.
struct MemoryNeed {
  std::string job;
  std::function<Index(Index samples)> bytes_for;
  Index samples;  ///< that go through the model at once
  Index fewest;   ///< that could
  std::function<std::string(Index samples)> advice;

  /// Throws unless the step fits in `room`, with the advice for as many samples as would.
  void check(Index room) const {
    if (bytes_for(samples) <= room) return;
    // The kernels' working memory and the pool's gaps come on top of the tensors.
    const auto fits_well = [&](Index count) {
      return bytes_for(count) / 2 * 3 + (Index{256} << 20) <= room;
    };
    Index fewer = samples / 2;
    while (fewer >= fewest && !fits_well(fewer)) fewer /= 2;
    const auto gigabytes = [](Index bytes) {
      return text::fixed(static_cast<double>(bytes) / 1e9, 1);
    };
    throw Error(job, " needs about ", gigabytes(bytes_for(samples)), " GB of memory, and only ",
                gigabytes(room), " GB are free; ",
                fewer >= fewest ? advice(fewer) : "choose a smaller --size or model");
  }
};

inline std::string micro_batch_advice(Index samples) {
  return join_text("--micro-batch ", samples, " would fit, and keeps the batch as it is");
}

/// For a classifier of this input `size`, with this many training samples. `ranks` share each
/// batch, and `processes` train on this host at once.
inline void require_memory(const Settings& settings, Size size, Index samples, Device device,
                           Index ranks, Index processes) {
  const models::Architecture& architecture = models::find(settings.model);
  if (!architecture.reads_images) return;
  const PrecisionScope precision(settings.precision);
  const models::Options options{
      .width = size.width, .height = size.height, .head_hidden = settings.head_hidden};
  const Index own = ceil_div(std::clamp<Index>(samples, 1, settings.batch), ranks);
  const auto bytes_for = [&](Index count) {
    // The earlier pieces' gradients wait beside those of the present one.
    const bool holds_two = count < own && settings.trainable == models::Trainable::all;
    return training_memory(architecture, options, count, settings.trainable) +
           (holds_two ? 4 * summarise(architecture, options).parameters : 0);
  };
  MemoryNeed{.job = join_text(settings.model, " in batches of ", settings.batch),
             .bytes_for = bytes_for,
             .samples = settings.training.micro_batch.largest_piece_of(own),
             .fewest = 2,
             .advice = micro_batch_advice}
      .check(room_for_tensors(device, processes));
}

}  // namespace tiny_ortho::train
