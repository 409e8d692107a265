#include "cases.hpp"

namespace bench {
namespace {

std::vector<std::string> cpu_cases() {
  return {"ceiling/fp32",
          "matmul/fp32/3152x768x3072",
          "matmul/fp32/2048x2048x2048",
          "attention/fwd/fp32/16x12x197x64",
          "attention/fwdbwd/fp32/16x12x197x64",
          "attention/fwd/fp32/256x4x49x32",
          "attention/fwdbwd/fp32/256x4x49x32",
          "attention/fwd/fp32/4x12x1024x64",
          "attention/fwdbwd/fp32/4x12x1024x64",
          "conv/fwdbwd/fp32/8x32x128x128x3x1",
          "gelu/fwdbwd/fp32/9682944",
          "layer_norm/fwdbwd/fp32/3152x768",
          "batch_norm/fwdbwd/fp32/32768x64",
          "train/resnet18/fp32/8x256",
          "train/resnet101/fp32/4x224",
          "train/vit_base_patch16_224/fp32/16x224",
          "infer/resnet18/fp32/1x224",
          "infer/resnet50/fp32/1x224",
          "infer/vit_base_patch16_224/fp32/1x224"};
}

std::vector<std::string> gpu_cases() {
  return {"copy/bf16/38731776",  // ViT-B's hidden layer, at a batch of 64
          "gelu/fwd/bf16/38731776",
          "gelu/fwdbwd/bf16/38731776",
          "attention/fwd/bf16/16x12x197x64",
          "attention/fwdbwd/bf16/16x12x197x64",
          "attention/fwd/bf16/64x12x197x64",
          "attention/fwdbwd/bf16/64x12x197x64",
          "attention/fwd/bf16/256x12x197x64",
          "attention/fwdbwd/bf16/256x12x197x64",
          "attention/fwd/bf16/4x12x1024x64",
          "attention/fwdbwd/bf16/4x12x1024x64",
          "window_attention/fwd/bf16/16x64x4x49x32",  // Swin-B's first stage
          "window_attention/fwdbwd/bf16/16x64x4x49x32",
          "conv/fwd/bf16/32x224x3x64x7x2",  // ResNet's layers
          "conv/fwd/bf16/32x56x64x64x3x1",
          "conv/fwdbwd/bf16/32x56x64x64x3x1",
          "conv/fwdbwd/bf16/32x56x64x128x3x2",
          "conv/fwd/bf16/32x14x256x256x3x1",
          "conv/fwdbwd/bf16/32x14x256x256x3x1",
          "conv/fwdbwd/bf16/32x7x512x512x3x1",
          "conv/fwdbwd/bf16/32x14x1024x256x1x1",
          "train/resnet18/bf16/8x256",
          "train/vit_base_patch16_224/bf16/16x224",
          "train/resnet101/bf16/4x224",
          "infer/resnet50/bf16/1x224"};
}

}  // namespace

std::vector<std::string> standard_cases(tiny_ortho::Device device) {
  return device == tiny_ortho::Device::cuda ? gpu_cases() : cpu_cases();
}

}  // namespace bench
