#include "small_models.hpp"
#include "tensor_checks.hpp"
#include "tiny_ortho/models/summary.hpp"
#include "tiny_ortho/models/transfer.hpp"

using namespace tiny_ortho;

namespace architectures_test {

Index parameter_count(const char* name, Index classes = 0) {
  return summarise(models::find(name), {.classes = classes}).parameters;
}

Tensor loss_of(nn::Module& model, const Tensor& inputs) {
  return cross_entropy(model.forward(inputs), arange(4));
}

TEST_CASE("parameter counts are the published ones") {
  const std::pair<const char*, double> millions[] = {{"resnet18", 11.69},
                                                     {"resnet50", 25.56},
                                                     {"resnet101", 44.55},
                                                     {"resnet152", 60.19},
                                                     {"resnext50_32x4d", 25.03},
                                                     {"resnext101_32x8d", 88.79},
                                                     {"vgg16", 138.36},
                                                     {"vgg19", 143.67},
                                                     {"densenet121", 7.98},
                                                     {"mobilenetv2_100", 3.50},
                                                     {"convit_base", 86.54},
                                                     {"inception_v3", 23.83},
                                                     {"efficientnet_b4", 19.34},
                                                     {"tf_efficientnetv2_s", 21.46},
                                                     {"swin_base_patch4_window7_224", 87.77},
                                                     {"vit_base_patch16_224", 86.57},
                                                     {"vit_base_patch32_224", 88.22},
                                                     {"vit_large_patch16_224", 304.33},
                                                     {"vit_large_patch32_224", 306.54}};
  for (const auto& row : millions) {
    CAPTURE(std::string(row.first));
    CHECK((parameter_count(row.first) + 5000) / 10000 == std::llround(row.second * 100));
  }
  CHECK(parameter_count("vit_base_patch16_224", 5) == 85802501);
  CHECK(parameter_count("enhanced_vit_base_patch16_224", 5) == 85802753);
  CHECK(parameter_count("photo_cnn_facial") == 1179396);
  CHECK(parameter_count("photo_cnn_intraoral") == 16778885);
  CHECK(parameter_count("mlp") == 2097);
}

TEST_CASE("a summary gives each layer's shape and work, and Grad-CAM's grid") {
  const models::Summary resnet = summarise(models::resnet18);
  CHECK(resnet.multiply_adds == 1814073344);
  CHECK(resnet.layers[0].name == "conv1");
  CHECK(resnet.layers[0].output == Shape{112, 112, 64});
  CHECK(resnet.layers[0].multiply_adds == 112 * 112 * 64 * 7 * 7 * 3);
  CHECK(summarise(models::enhanced_vit_base_patch16_224).grad_cam_grid == 14);
  CHECK(summarise(models::vit_large_patch32_224).grad_cam_grid == 7);
  CHECK(summarise(models::swin_base_patch4_window7_224).grad_cam_grid == 7);
  CHECK(summarise(models::convit_base, {.width = 64, .height = 32}).grad_cam_grid == Extent(2, 4));
  CHECK(summarise(models::inception_v3).grad_cam_grid == 8);
}

TEST_CASE("every architecture's declarations hold, and backward reaches every parameter") {
  const DeviceScope shapes_only(Device::meta);
  for (const models::Architecture& architecture : models::all()) {
    CAPTURE(std::string(architecture.name));
    const auto model = architecture.create({.classes = 4});
    loss_of(*model, zeros(architecture.input_shape(4))).backward();
    CHECK(model->grad_dict().size() == model->parameters().size());
    CHECK(dynamic_cast<models::Head*>(&model->part(architecture.head)) != nullptr);

    const models::Summary summary = summarise(architecture);
    CHECK((summary.grad_cam_grid.area() > 1) == architecture.reads_images);
    Index listed = 0;
    for (const models::Layer& layer : summary.layers) listed += layer.parameters;
    CHECK(listed == summary.parameters);
  }
}

TEST_CASE("every architecture takes the nearest size that its error names") {
  const DeviceScope shapes_only(Device::meta);
  const NoGrad no_grad;
  for (const models::Architecture& architecture : models::all()) {
    for (Index side : {1, 100}) {
      CAPTURE(std::string(architecture.name));
      try {
        architecture.create({.width = side, .height = side});
      } catch (const Error& error) {
        const std::string message = error.what();
        REQUIRE(message.find("the nearest size") != std::string::npos);
        side = std::stol(message.substr(message.rfind(' ')));
      }
      const models::Options options{.classes = 4, .width = side, .height = side};
      const Tensor input = zeros(architecture.input_shape(2, options));
      CHECK(architecture.create(options)->forward(input).shape() == Shape{2, 4});
    }
  }
}

TEST_CASE("each family's gradients are not zero, and agree with fp64") {
  for (const small_models::Family& family : small_models::all()) {
    manual_seed(1);
    const Tensor inputs = randn(family.input.inserting(0, 4));
    const auto model = family.create();
    const auto gradients = [&](DType dtype) {
      manual_seed(2);
      model->to(dtype);
      model->eval();  // with moments from four samples, a deep stack of norms amplifies rounding
      loss_of(*model, to(inputs, dtype)).backward();
      return model->grad_dict();
    };
    const StateDict single = gradients(DType::fp32);
    for (const auto& entry : gradients(DType::fp64)) {
      CAPTURE(family.name);
      CAPTURE(entry.first);
      if (entry.first.ends_with("pos_proj.bias")) continue;  // a softmax ignores a constant
      CHECK(max(abs(entry.second)).item() > 0);
      CHECK(relative_error(single.at(entry.first), entry.second) < 1e-4);
    }
  }
}

TEST_CASE("each family overfits a small batch, in fp32 and in bf16") {
  for (const DType dtype : {DType::fp32, DType::bf16}) {
    const PrecisionScope scope(dtype);
    for (const small_models::Family& family : small_models::all()) {
      CAPTURE(family.name);
      manual_seed(2);
      const Tensor inputs = randn(family.input.inserting(0, 4));
      const auto model = family.create();
      optim::Adam adam(model->parameters(), {.lr = 5e-3});
      double loss = 1;
      for (int step = 0; step < 150 && !(loss < 0.1); ++step) {
        adam.zero_grad();
        const Tensor latest = loss_of(*model, inputs);
        latest.backward();
        adam.step();
        loss = latest.item();
      }
      CHECK(loss < 0.1);
    }
  }
}

TEST_CASE("an enhanced ViT with a zeroed stem is the plain one") {
  const auto plain = small_models::all()[0].create();
  const auto enhanced = small_models::all()[1].create();
  StateDict state = plain->state_dict();
  for (const auto& [name, tensor] : enhanced->state_dict()) state.emplace(name, zeros_like(tensor));
  enhanced->load_state_dict(state);
  const Tensor images = randn({2, 16, 24, 3});
  CHECK(relative_error(enhanced->forward(images), plain->forward(images)) == 0);
}

TEST_CASE("a whole Swin loads from either key layout") {
  const small_models::Family swin = small_models::all()[2];
  const auto published = swin.create();
  StateDict old_layout{{"layers.0.blocks.1.attn_mask", zeros({1})}};
  for (const auto& [name, tensor] : published->state_dict()) {
    std::string old = text::replaced(name, "head.fc.", "head.");
    for (const int stage : {1, 2, 3})
      old =
          text::replaced(old, join_text(stage, ".downsample"), join_text(stage - 1, ".downsample"));
    old_layout[old] = tensor;
  }
  const Tensor images = randn(swin.input.inserting(0, 2));
  published->eval();
  for (const StateDict& state : {published->state_dict(), old_layout}) {
    const auto model = swin.create();
    load_state(*model, state, "published", models::swin_tiny_patch4_window7_224);
    model->eval();
    CHECK(relative_error(model->forward(images), published->forward(images)) < 1e-6);
  }
}

TEST_CASE("wrong names, sizes and layouts are explained") {
  CHECK_ERROR(models::find("ResNet-50"), "did you mean resnet50?");
  CHECK_ERROR(models::find("resnet19"), "did you mean resnet18?");
  CHECK_ERROR(models::find("vit_b_16"), "did you mean vit_base_patch16_224?");
  CHECK_ERROR(models::find("enhanced_vit_b"), "did you mean enhanced_vit_base_patch16_224?");
  CHECK_ERROR(models::find("swin_base"), "did you mean swin_base_patch4_window7_224?");
  CHECK_ERROR(models::create("vit_tiny_patch16_224", {.width = 100}), "96 and 112");
  CHECK_ERROR(models::create("inception_v3", {.height = 74}), "the nearest size is 75");
  for (const small_models::Family& family : small_models::all()) {
    if (family.input.rank() == 3)
      CHECK_ERROR(family.create()->forward(zeros({2, 3, 32, 48})), "NCHW");
  }
  CHECK_ERROR(small_models::all()[0].create()->forward(zeros({1, 24, 16, 3})), "made for");
}

}  // namespace architectures_test
