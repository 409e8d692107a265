// What a model costs, found by running it on the meta device, where nothing is computed or stored.
#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "tiny_ortho/autograd/backward.hpp"
#include "tiny_ortho/models/architecture.hpp"
#include "tiny_ortho/models/trainable.hpp"
#include "tiny_ortho/nn/loss.hpp"
#include "tiny_ortho/optim/optimizer.hpp"

namespace tiny_ortho::models {

/// A module that has parameters or multiplies, without those of its parts.
struct Layer {
  std::string name;
  Shape output;  ///< for one image; empty if another module uses its weights for it
  Index parameters = 0;
  Index multiply_adds = 0;  ///< for one image, in matmuls, convolutions and attention
};

struct Summary {
  std::vector<Layer> layers;  ///< in the order in which they finish
  Index parameters = 0;
  Index multiply_adds = 0;
  Extent grad_cam_grid = 0;
};

namespace detail {

class Tracer : public OpHook {
 public:
  struct Trace {
    Shape output;
    Index multiply_adds = 0;
    Index finished = 0;
  };
  std::map<std::string, Trace> by_module;

  void after(const OpEvent& event, std::span<const Tensor> outputs) override {
    Trace& trace = by_module[std::string(event.module)];
    trace = {outputs[0].shape(), trace.multiply_adds + event.multiply_adds, ++ops_};
  }

  // The last result of a module or of any of its parts.
  Shape output_of(const std::string& part) const {
    Trace last;
    for (const auto& [name, trace] : by_module) {
      if (lies_within(name, part) && trace.finished > last.finished) last = trace;
    }
    return last.output;
  }

 private:
  Index ops_ = 0;
};

// Work on weights alone is done once for a whole batch, so it may have no batch axis.
inline Shape for_one_image(const Shape& output, Index batch) {
  if (output.rank() == 0 || output[0] % batch != 0) return output;
  return output[0] == batch ? output.without(0) : output.with(0, output[0] / batch);
}

}  // namespace detail

inline Summary summarise(const Architecture& architecture, const Options& options = {}) {
  constexpr Index batch = 1009;  // a prime, which no other axis is a multiple of
  const DeviceScope shapes_only(Device::meta);
  const GradMode norms_stay_apart(true);
  const auto model = architecture.create(options);
  const Tensor input = zeros(architecture.input_shape(batch, options));
  detail::Tracer tracer;
  (*model)(input);

  Summary summary;
  for (nn::Module* module : model->modules()) {
    const detail::Tracer::Trace& trace = tracer.by_module[module->path()];
    Layer layer{module->path(), detail::for_one_image(trace.output, batch), 0,
                trace.multiply_adds / batch};
    for (const auto& [name, parameter] : module->named_parameters()) {
      if (name.find('.') != std::string::npos) continue;  // it belongs to a part
      summary.parameters += parameter.count();
      if (module == model.get()) summary.layers.push_back({name, {}, parameter.count()});
      if (module != model.get()) layer.parameters += parameter.count();
    }
    summary.multiply_adds += layer.multiply_adds;
    if (layer.parameters > 0 || layer.multiply_adds > 0) summary.layers.push_back(layer);
  }
  std::ranges::stable_sort(summary.layers, {}, [&](const Layer& layer) {
    return tracer.by_module[layer.name].finished;
  });

  if (!architecture.grad_cam.is_named()) return summary;
  const auto [name, patch] = architecture.grad_cam;
  const Shape map = tracer.output_of(name);
  require(map.rank() == (patch > 0 ? 3 : 4), architecture.name, ": its Grad-CAM layer, '", name,
          "', gives ", map);
  summary.grad_cam_grid =
      patch > 0 ? Extent(input.size(1) / patch, input.size(2) / patch) : Extent(map[1], map[2]);
  return summary;
}

/// The most bytes that tensors would take during `work`, which runs on the meta device.
template <class Work>
Index peak_bytes(const Work& work) {
  const DeviceScope shapes_only(Device::meta);
  const GradMode recording(true);
  const Index before = meta_memory.peak = meta_memory.used;
  work();
  return meta_memory.peak - before;
}

/// The most bytes that tensors take in a training step with Adam, at the current precision. Like
/// the trainer, it keeps a copy of the best weights. Kernels' working memory is not counted.
inline Index training_memory(const Architecture& architecture, const Options& options, Index batch,
                             Trainable trainable = Trainable::all) {
  return peak_bytes([&] {
    const auto model = architecture.create(options);
    set_trainable(*model, trainable);
    std::vector<Tensor> best;
    for (const auto& [name, tensor] : model->state_dict()) best.push_back(clone(tensor));
    optim::Adam optimizer(model->parameters());
    for (int step = 0; step < 2; ++step) {  // the first makes the optimiser's state
      optimizer.zero_grad();
      const Tensor logits = model->forward(zeros(architecture.input_shape(batch, options)));
      cross_entropy(logits, zeros({batch}, DType::int64)).backward();
      optimizer.step();
    }
  });
}

}  // namespace tiny_ortho::models
