// At small batches a GPU finishes each kernel sooner than the host can launch the next. So record a
// whole step once, as a CUDA graph, and from then on launch only that.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "tiny_ortho/autograd/kernel_calls.hpp"

namespace tiny_ortho {

/// Calls a step, such as forward, backward and update. On CUDA, the second call with the same
/// shapes records it, and later ones replay it. On other devices it is just a call.
///
/// A replay repeats the kernels and not the C++. So the step must not read values back, and all
/// that varies must be in its inputs or in tensors that are changed in place, as parameters and the
/// learning rate are. Make a new Replayable after any other change, such as `eval()` or `freeze()`.
/// Of the tensors that the step makes, gradients included, only those that it returns outlast it.
class Replayable {
 public:
  using Step = std::function<std::vector<Tensor>(const std::vector<Tensor>& inputs)>;

  explicit Replayable(Step step) : step_(std::move(step)) {}

  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs) {
    if ((inputs.empty() ? default_device() : inputs[0].device()) != Device::cuda)
      return step_(inputs);
    std::string key = join_text(precision(), grad_enabled());
    for (const Tensor& x : inputs) key += join_text(x.dtype(), x.shape());
    // The first call makes whatever the step keeps, such as an optimiser's state.
    const auto [entry, is_new] = recordings_.try_emplace(key);
    if (is_new) return step_(inputs);

    Recording& recording = entry->second;
    if (recording.replay) {
      for (std::size_t i = 0; i < inputs.size(); ++i) copy_values(recording.inputs[i], inputs[i]);
    } else {
      recording.inputs = copies_of(inputs);
      recording.replay = gpu->record([&] { recording.outputs = step_(recording.inputs); });
    }
    recording.replay();
    return copies_of(recording.outputs);  // the next replay overwrites the originals
  }

 private:
  struct Recording {
    std::vector<Tensor> inputs;
    std::vector<Tensor> outputs;
    std::function<void()> replay;
  };

  static std::vector<Tensor> copies_of(std::vector<Tensor> tensors) {
    for (Tensor& x : tensors) x = raw::copy(x, x.dtype(), x.device());
    return tensors;
  }

  Step step_;
  std::map<std::string, Recording> recordings_;
};

}  // namespace tiny_ortho
