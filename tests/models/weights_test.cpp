#include "tiny_ortho/models/weights.hpp"

#include <doctest/doctest.h>

#include <string>
#include <utility>
#include <vector>

#include "scratch_folder.hpp"
#include "tiny_ortho/io/file.hpp"
#include "tiny_ortho/io/safetensors.hpp"
#include "tiny_ortho/models/transfer.hpp"
#include "tiny_ortho/tiny_ortho.hpp"

using namespace tiny_ortho;
using doctest::Contains;

namespace {

using Names = std::vector<std::string>;

const char* const timm_config = R"({"architecture": "resnet18", "num_classes": 3,
  "global_pool": "avg", "label_names": ["crane", "heron", "crane"],
  "pretrained_cfg": {"input_size": [3, 160, 192], "interpolation": "bilinear", "crop_pct": 0.95,
    "crop_mode": "center", "mean": [0.25, 0.5, 0.75], "std": [1, 2, 4]}})";

const char* const transformers_config = R"({"model_type": "vit", "hidden_size": 192,
  "num_hidden_layers": 12, "num_attention_heads": 3, "patch_size": 16, "hidden_act": "gelu",
  "layer_norm_eps": 1e-12, "id2label": {"1": "late", "0": "early"}})";

const char* const transformers_processor =
    R"({"size": {"height": 96, "width": 64}, "image_mean": [0.5, 0.5, 0.5], "image_std": [1, 2, 4]})";

std::string with_replaced(std::string text, const std::string& before, const std::string& after) {
  return text.replace(text.find(before), before.size(), after);
}

void write_transformers_folder(const ScratchFolder& folder) {
  const Tensor one = Tensor::from<float>({1});
  StateDict state = {{"vit.embeddings.position_embeddings", one},
                     {"vit.layernorm.bias", one},
                     {"vit.pooler.dense.bias", one},
                     {"vit.encoder.layer.3.attention.output.dense.bias", one},
                     {"vit.encoder.layer.3.output.dense.bias", one},
                     {"classifier.weight", Tensor::from<float>({1, 2}, {2, 1})}};
  for (int block = 0; block < 12; ++block) {
    float value = 0;
    for (const char* role : {"query", "key", "value"}) {
      const auto layer = join_text("vit.encoder.layer.", block, ".attention.attention.", role);
      state[layer + ".weight"] = state[layer + ".bias"] = Tensor::from<float>({++value});
    }
  }
  write_safetensors(folder / "model.safetensors", state);
  write_file(folder / "config.json", transformers_config);
  write_file(folder / "preprocessor_config.json", transformers_processor);
}

}  // namespace

TEST_CASE("a model file holds its whole description") {
  const ScratchFolder run;
  models::Weights written;
  written.architecture = "resnet18";
  written.options.norm_epsilon = 1e-12;
  written.classes = {"B", "A, \"quoted\""};
  written.preprocessing = {48, 32, Fit::crop, 0.9, Interpolation::bilinear, {0.1, 0.2, 0.3}};
  written.state = {{"x", Tensor::from<float>({7})}};
  models::write_weights(run / "model.safetensors", written);

  for (const auto& path : {run.path(), run / "model.safetensors"}) {
    const models::Weights read = models::read_weights(path);
    CHECK(read.architecture == "resnet18");
    CHECK(read.classes == written.classes);
    CHECK(read.preprocessing == written.preprocessing);
    CHECK(read.options.norm_epsilon == 1e-12);
    CHECK(read.options.classes == 2);
    CHECK(read.options.width == 48);
    CHECK(read.options.height == 32);
    CHECK(read.state.at("x").item() == 7);
  }

  const TensorFile file = read_safetensors(run / "model.safetensors");
  const auto read_with = [&](const std::string& key, const std::string& value) {
    Metadata metadata = file.metadata;
    metadata.at(key) = value;
    write_safetensors(run / "edited", file.tensors, metadata);
    return models::read_weights(run / "edited");
  };
  CHECK_THROWS_WITH_AS(read_with("tiny_ortho_format_version", "3"),
                       Contains("edited: it has format version 3"), Error);
  CHECK_THROWS_WITH_AS(read_with("architecture", ""), Contains("has no architecture"), Error);
  CHECK_THROWS_WITH_AS(read_with("classes", "[1]"), Contains("must be string"), Error);
  CHECK_THROWS_WITH_AS(read_with("preprocessing", "{}"), Contains("'width' not found"), Error);
  CHECK_THROWS_WITH_AS(read_with("options", R"({"norm_epsilon": -1})"), Contains("-1"), Error);
  const std::string huge = with_replaced(file.metadata.at("preprocessing"), ":48", ":524289");
  CHECK_THROWS_WITH_AS(read_with("preprocessing", huge), Contains("524289x32 is over"), Error);
}

TEST_CASE("int8 weights are read only if they keep the rule of fours") {
  const auto keeps_rule = [](const std::vector<std::uint8_t>& levels) {
    return keeps_int8_rule(Tensor::from(levels, {1, 1, 1, 8}));
  };
  Random random(0);
  Index kept = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<std::uint8_t> levels(8);
    int sums[2][2] = {};  // by four, and by sign
    for (int i = 0; i < 8; ++i) {
      const auto value = static_cast<int>(random.below(161) - 80);
      levels[i] = 128 + value;
      sums[i / 2 % 2][value < 0 ? 1 : 0] += std::abs(value);
    }
    const bool expected = std::max({sums[0][0], sums[0][1], sums[1][0], sums[1][1]}) <= 128;
    REQUIRE(keeps_rule(levels) == expected);
    kept += expected ? 1 : 0;
  }
  CHECK((kept > 500 && kept < 1900));
  CHECK(keeps_rule({255, 0, 0, 255, 129, 128, 128, 129}));
  CHECK_FALSE(keeps_rule({255, 0, 0, 255, 130, 128, 128, 129}));
  CHECK_FALSE(keeps_rule({255, 0, 0, 255, 129, 128, 127, 129}));

  const ScratchFolder folder;
  for (const DType dtype : {DType::uint8, DType::fp32}) {
    write_safetensors(folder / "int8", {{"fc.int8.levels", full({2, 1, 1, 8}, 161, dtype)}});
    CHECK_THROWS_WITH_AS(models::read_weights(folder / "int8"),
                         Contains("'fc.int8.levels' are damaged"), Error);
  }
}

TEST_CASE("a timm folder gives its own preprocessing and classes") {
  const ScratchFolder folder;
  CHECK_THROWS_WITH_AS(models::read_weights(folder.path()), Contains("model.safetensors"), Error);
  write_safetensors(folder / "model.safetensors", {{"x", Tensor::from<float>({7})}});
  CHECK(models::read_weights(folder.path()).is_bare());

  write_file(folder / "config.json", timm_config);
  for (const auto& path : {folder.path(), folder / "model.safetensors"}) {
    const models::Weights weights = models::read_weights(path);
    CHECK(weights.architecture == "resnet18");
    CHECK(weights.classes == Names{"crane", "heron", "crane (2)"});
    CHECK(weights.preprocessing ==
          Preprocessing{
              192, 160, Fit::crop, 0.95, Interpolation::bilinear, {0.25, 0.5, 0.75}, {1, 2, 4}});
  }

  const auto read_with = [&](const std::string& before, const std::string& after) {
    write_file(folder / "config.json", with_replaced(timm_config, before, after));
    return models::read_weights(folder.path());
  };
  CHECK(read_with("label_names", "unused").classes == Names{"0", "1", "2"});
  const char* const arguments = R"({"model_args": {"in_chans": 3, "img_size": [32, 48]},)";
  CHECK(read_with("{", arguments).options.width == 48);
  CHECK_THROWS_WITH_AS(read_with(": 3,", ": 100001,"), Contains("100001 classes"), Error);
  CHECK_THROWS_WITH_AS(read_with("bilinear", "lanczos"), Contains("'lanczos'"), Error);
  CHECK_THROWS_WITH_AS(read_with("center", "border"), Contains("crop_mode"), Error);
  CHECK_THROWS_WITH_AS(read_with("avg", "max"), Contains("global_pool"), Error);
  CHECK_THROWS_WITH_AS(read_with("[3, 160", "[1, 160"), Contains("3 channels"), Error);
  CHECK_THROWS_WITH_AS(read_with("[1, 2", "[0, 2"), Contains("deviation 0"), Error);
  CHECK_THROWS_WITH_AS(read_with("{", R"({"model_args": {"act_layer": "silu"},)"),
                       Contains("act_layer"), Error);
  CHECK_THROWS_WITH_AS(read_with("}}", ""), Contains("config.json: parse error"), Error);
}

TEST_CASE("a Transformers ViT takes timm's names, and keeps its epsilon and preprocessing") {
  const ScratchFolder folder;
  write_transformers_folder(folder);
  const models::Weights weights = models::read_weights(folder.path());
  CHECK(weights.architecture == "vit_tiny_patch16_224");
  CHECK(weights.options.norm_epsilon == 1e-12);
  CHECK(weights.classes == Names{"early", "late"});
  CHECK(weights.preprocessing ==
        Preprocessing{
            64, 96, Fit::stretch, 0.875, Interpolation::bilinear, {0.5, 0.5, 0.5}, {1, 2, 4}});
  CHECK(weights.state.at("blocks.11.attn.qkv.bias").to_vector() == std::vector<float>{1, 2, 3});
  for (const char* name : {"pos_embed", "norm.bias", "blocks.3.attn.proj.bias",
                           "blocks.3.mlp.fc2.bias", "head.weight"}) {
    CHECK(weights.state.contains(name));
  }
  CHECK(weights.state.size() == 5 + 2 * 12);

  const auto read_with = [&](const std::string& before, const std::string& after) {
    write_file(folder / "config.json", with_replaced(transformers_config, before, after));
    return models::read_weights(folder.path());
  };
  CHECK_THROWS_WITH_AS(read_with("vit", "swin"), Contains("model_type is \"swin\""), Error);
  CHECK_THROWS_WITH_AS(read_with("gelu", "relu"), Contains("hidden_act is \"relu\""), Error);
  CHECK_THROWS_WITH_AS(read_with(": 3,", ": 6,"), Contains("6 heads"), Error);
}

TEST_CASE("resampled position embeddings keep their axes apart, and the class token's entry") {
  // The first number changes from row to row, and the second from column to column.
  const Tensor embedding = Tensor::from<float>({9, 8, 0, 0, 0, 1, 1, 0, 1, 1}, {1, 5, 2});
  const Tensor wide = models::resample_positions(embedding, {2, 2}, {1, 2});
  CHECK(wide.shape() == Shape{1, 3, 2});
  CHECK(wide.to_vector() == std::vector<float>{9, 8, 0.5, 0, 0.5, 1});
  const Tensor tall = models::resample_positions(embedding, {2, 2}, {2, 1});
  CHECK(tall.to_vector() == std::vector<float>{9, 8, 0, 0.5, 1, 0.5});
  CHECK_THROWS_WITH_AS(models::resample_positions(embedding, {3, 3}, {2, 2}), Contains("[1, 5, 2]"),
                       Error);
}
