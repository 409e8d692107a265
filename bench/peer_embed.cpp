// examples/embed on ONNX Runtime: peer_embed MODEL IMAGE OPTIMISE(0|1), for a ResNet-18 and an RGB
// image of 224×224. It resizes nothing, and prints the class's number.
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <string_view>
#include <vector>

#define STB_IMAGE_IMPLEMENTATION
#include <stb/stb_image.h>

int main(int argc, char** argv) {
  constexpr int side = 224;
  int width = 0;
  int height = 0;
  const unsigned char* pixels =
      argc == 4 ? stbi_load(argv[2], &width, &height, nullptr, 3) : nullptr;
  if (pixels == nullptr || width != side || height != side) return 2;
  constexpr std::array mean{0.485F, 0.456F, 0.406F};
  constexpr std::array deviation{0.229F, 0.224F, 0.225F};
  std::vector<float> input(3 * side * side);
  for (int c = 0; c < 3; ++c) {
    for (int i = 0; i < side * side; ++i)
      input[c * side * side + i] = (pixels[3 * i + c] / 255.0F - mean[c]) / deviation[c];
  }

  Ort::Env environment(ORT_LOGGING_LEVEL_ERROR);
  environment.DisableTelemetryEvents();
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(THREADS);
  options.SetGraphOptimizationLevel(std::string_view(argv[3]) == "1" ? ORT_ENABLE_ALL
                                                                     : ORT_DISABLE_ALL);
  Ort::Session session(environment, argv[1], options);
  const std::array<std::int64_t, 4> shape{1, 3, side, side};
  const Ort::Value images =
      Ort::Value::CreateTensor(Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault),
                               input.data(), input.size(), shape.data(), shape.size());
  const char* const names[] = {"images", "logits"};
  const auto outputs = session.Run({}, names, &images, 1, names + 1, 1);
  const auto* logits = outputs[0].GetTensorData<float>();
  const auto count = outputs[0].GetTensorTypeAndShapeInfo().GetElementCount();
  std::printf("%td\n", std::max_element(logits, logits + count) - logits);
  std::fflush(stdout);
}
