// Turning a trained model's larger layers into int8, from examples of what each gets as input.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "tiny_ortho/nn/layers.hpp"
#include "tiny_ortho/ops/reduce.hpp"

namespace tiny_ortho::nn {

/// What has been seen of each channel of a layer's input. The range includes 0, which padding is.
struct InputRecord {
  Tensor low{};
  Tensor high{};
  Tensor total{};
  Index rows = 0;

  void add(const Tensor& input) {
    const Tensor x = reshape(to(input, DType::fp32), {-1, input.size(-1)});
    if (rows == 0) low = high = total = zeros({x.size(1)});
    low = minimum(low, min(x, 0));
    high = maximum(high, max(x, 0));
    total = total + sum(x, 0);
    rows += x.size(0);
  }
};

namespace detail {

// One gain for all channels would leave the quiet ones with few levels. Filling every channel's
// levels would pass that unevenness on to the weights. So each side takes half of it, as in Xiao et
// al., "SmoothQuant", 2022.
inline Tensor input_gains(const Tensor& weight, const Tensor& range) {
  const Tensor size = abs(weight);
  const Tensor relative = size / maximum(max(size, {1, 2, 3}, true), 1e-30);
  const Tensor reach = maximum(max(relative, {0, 1, 2}), 1e-3);
  // A channel that the examples hardly stirred may yet wake up.
  const Tensor room = maximum(range, max(range) * 1e-3 + 1e-12);
  const Tensor gains = sqrt(reach / room);
  return gains * (254 / max(gains * room));
}

// The step between levels that keeps one filter within the rule of Int8Weights. It aims at 126,
// since rounding may add a half to each of the four.
inline float least_step(std::span<const float> filter) {
  float widest = 1e-30F;
  for (std::size_t eight = 0; eight < filter.size(); eight += 8) {
    for (const std::size_t first : {eight, eight + 2}) {
      float positive = 0;
      float negative = 0;
      for (const std::size_t i : {first, first + 1, first + 4, first + 5}) {
        positive += std::max(filter[i], 0.0F);
        negative -= std::min(filter[i], 0.0F);
      }
      widest = std::max({widest, positive, negative});
    }
  }
  return widest / 126;
}

}  // namespace detail

/// `weight` is [filters, height, width, channels].
inline Int8Weights quantise(const Tensor& weight, const InputRecord& input) {
  const NoGrad no_grad;
  require(Int8Weights::suits(weight.shape()), "quantise: a weight of ", weight.shape(),
          " has no int8 form");
  require(std::isfinite((sum(weight) + sum(input.total)).item()),
          "quantise: a layer's weights or inputs are not finite");
  Int8Weights int8;
  int8.input_gain = detail::input_gains(weight, input.high - input.low);
  // Spare levels go to both ends of a range, unless it is a ReLU's.
  const Tensor centred = 128 - (input.low + input.high) / 2 * int8.input_gain;
  int8.input_zero = to(to(keep_if(centred, less(input.low, 0)), DType::uint8), DType::fp32);

  const Tensor scaled = contiguous(to(weight, DType::fp32) / int8.input_gain);
  int8.levels = Tensor::empty(weight.shape(), DType::uint8, Device::cpu);
  int8.scale = Tensor::empty({weight.size(0)}, DType::fp32, Device::cpu);
  auto* const levels = int8.levels.mutable_data<std::uint8_t>();
  auto* const steps = int8.scale.mutable_data<float>();
  const Index depth = weight.count() / weight.size(0);
  parallel_for(weight.size(0), [&](Index filter) {
    const std::span<const float> values(scaled.data<float>() + filter * depth, depth);
    const float step = steps[filter] = detail::least_step(values);
    std::ranges::transform(values, levels + filter * depth, [step](float value) {
      return static_cast<std::uint8_t>(128 + std::lround(value / step));
    });
  });
  // Rounding the weights shifts each filter's mean output, by an amount that can be given back.
  const Tensor lost = weight - composite::dequantise(int8);
  int8.correction = sum(lost * (input.total / static_cast<double>(input.rows)), {1, 2, 3});
  return int8;
}

/// Converts the layers that `run_examples` uses and that int8 suits, and gives their number. The
/// model must be on the CPU and in evaluation mode. It is frozen afterwards.
inline Index quantise(Module& model, const std::function<void()>& run_examples) {
  require(!model.is_training(), "quantise: the model is in training mode; call eval() first");
  struct LayerUse {
    WeightedLayer* layer;
    InputRecord input{};
    bool is_read_elsewhere = false;  // as a tied weight is, which must then stay
  };
  struct Recorder : OpHook {
    void before(const OpEvent& event) override {
      for (const Tensor& input : event.inputs) {
        const auto found = input.defined() ? uses.find(&input.storage()) : uses.end();
        if (found == uses.end()) continue;
        LayerUse& use = found->second;
        const bool is_own = event.op == "conv2d_scaled" || event.module == use.layer->path();
        if (is_own && event.multiply_adds > 0 && &input == &event.inputs[1]) {
          use.input.add(event.inputs[0]);
        } else {
          use.is_read_elsewhere = true;
        }
      }
    }
    std::map<const Storage*, LayerUse> uses;  // by the layer's weight
  } recorder;

  for (Module* module : model.modules()) {
    auto* const layer = dynamic_cast<WeightedLayer*>(module);
    if (layer == nullptr || !layer->suits_int8()) continue;
    require(!layer->is_int8(), "quantise: the model is in int8 already");
    require(layer->weight.device() == Device::cpu && layer->weight.dtype() == DType::fp32,
            "quantise: expected a model in fp32 on the CPU");
    recorder.uses.emplace(&layer->weight.storage(), LayerUse{layer});
  }
  const NoGrad no_grad;
  const PrecisionScope exact(DType::fp32);
  run_examples();

  std::vector<std::pair<WeightedLayer*, Int8Weights>> converted;
  for (const auto& [storage, use] : std::exchange(recorder.uses, {})) {
    const auto& [layer, input, is_read_elsewhere] = use;
    if (input.rows > 0 && !is_read_elsewhere)
      converted.emplace_back(layer, quantise(reshape(layer->weight, layer->filter_shape()), input));
  }
  for (const auto& [layer, int8] : converted) layer->use_int8(int8);
  model.freeze();
  return std::ssize(converted);
}

}  // namespace tiny_ortho::nn
