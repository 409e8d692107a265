#include "tensor_checks.hpp"

using namespace tiny_ortho;

namespace architectures_test {

Index parameter_count(const char* name, Index classes) {
  const DeviceScope shapes_only(Device::meta);
  Index count = 0;
  for (const Tensor& x : models::create(name, {.classes = classes})->parameters())
    count += x.count();
  return count;
}

std::vector<std::shared_ptr<nn::Module>> small_models() {
  const models::Options options{.classes = 4, .width = 48, .height = 32};
  models::VitConfig vit{.patch = 8, .width = 32, .depth = 2, .heads = 2};
  std::vector<std::shared_ptr<nn::Module>> found{std::make_shared<models::Vit>(vit, options)};
  vit.enhanced = true;
  found.push_back(std::make_shared<models::Vit>(vit, options));
  for (const bool bottleneck : {false, true}) {
    const models::ResNetConfig resnet{.depths = {2, 1, 1, 1}, .bottleneck = bottleneck, .width = 8};
    found.push_back(std::make_shared<models::ResNet>(resnet, 4));
  }
  return found;
}

TEST_CASE("parameter counts are the published ones") {
  CHECK(parameter_count("resnet18", 1000) == 11689512);
  CHECK(parameter_count("resnet50", 1000) == 25557032);
  CHECK(parameter_count("resnet101", 1000) == 44549160);
  CHECK(parameter_count("resnet152", 1000) == 60192808);
  CHECK(parameter_count("vit_tiny_patch16_224", 1000) == 5717416);
  CHECK(parameter_count("vit_base_patch32_224", 1000) == 88224232);
  CHECK(parameter_count("vit_large_patch16_224", 1000) == 304326632);
  CHECK(parameter_count("vit_large_patch32_224", 1000) == 306535400);
  CHECK(parameter_count("vit_base_patch16_224", 5) == 85802501);
  CHECK(parameter_count("enhanced_vit_base_patch16_224", 5) == 85802753);
}

TEST_CASE("every parameter of every architecture is reached by backward") {
  const DeviceScope shapes_only(Device::meta);
  for (const models::Architecture& architecture : models::all()) {
    const auto model = architecture.create({.classes = 3});
    cross_entropy(model->forward(zeros({2, 224, 224, 3})), arange(2)).backward();
    CHECK(model->grad_dict().size() == model->parameters().size());
  }
}

TEST_CASE("each family's gradients are not zero, and agree with fp64") {
  manual_seed(1);
  const Tensor images = randn({4, 32, 48, 3});
  for (const auto& model : small_models()) {
    cross_entropy(model->forward(images), arange(4)).backward();
    const StateDict grads = model->grad_dict();
    model->to(DType::fp64);
    cross_entropy(model->forward(to(images, DType::fp64)), arange(4)).backward();
    for (const auto& entry : model->grad_dict()) {
      CAPTURE(entry.first);
      CHECK(max(abs(entry.second)).item() > 0);
      CHECK(relative_error(grads.at(entry.first), entry.second) < 1e-4);
    }
  }
}

TEST_CASE("each family overfits a small batch, in fp32 and in bf16") {
  manual_seed(2);
  const Tensor images = randn({4, 32, 48, 3});
  for (const DType dtype : {DType::fp32, DType::bf16}) {
    const PrecisionScope scope(dtype);
    for (const auto& model : small_models()) {
      optim::Adam adam(model->parameters(), {.lr = 5e-3});
      for (int step = 0; step < 40; ++step) {
        adam.zero_grad();
        cross_entropy(model->forward(images), arange(4)).backward();
        adam.step();
      }
      CHECK(cross_entropy(model->forward(images), arange(4)).item() < 0.1);
    }
  }
}

TEST_CASE("an enhanced ViT with a zeroed stem is the plain one") {
  const auto both = small_models();
  StateDict state = both[0]->state_dict();
  for (const auto& [name, tensor] : both[1]->state_dict()) state.emplace(name, zeros_like(tensor));
  both[1]->load_state_dict(state);
  const Tensor images = randn({2, 32, 48, 3});
  CHECK(relative_error(both[1]->forward(images), both[0]->forward(images)) == 0);
}

TEST_CASE("wrong names, sizes and layouts are explained") {
  CHECK_ERROR(models::find("ResNet-50"), "did you mean resnet50?");
  CHECK_ERROR(models::find("resnet19"), "did you mean resnet18?");
  CHECK_ERROR(models::find("vit_b_16"), "did you mean vit_base_patch16_224?");
  CHECK_ERROR(models::find("enhanced_vit"), "did you mean enhanced_vit_base_patch16_224?");
  CHECK_ERROR(models::create("vit_tiny_patch16_224", {.width = 100}), "96 and 112");
  for (const auto& model : small_models())
    CHECK_ERROR(model->forward(zeros({2, 3, 32, 48})), "NCHW");
  CHECK_ERROR(small_models()[0]->forward(zeros({1, 48, 32, 3})), "made for");
}

}  // namespace architectures_test
