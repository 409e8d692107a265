"""Weights and predictions against timm, Transformers and safetensors."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from timm.layers import resample_abs_pos_embed

TINY_VIT = "vit_tiny_patch16_224"

needs_hub = pytest.mark.skipif(
    os.environ.get("HF_HUB_OFFLINE") == "1", reason="HF_HUB_OFFLINE forbids downloads"
)


def run(program, *arguments):
    command = [Path(os.environ["TINY_ORTHO_BIN"]) / program, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(autouse=True)
def _inference():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture(params=["generated", "real"])
def images(request, tmp_path):
    if request.param == "real":
        if not os.environ.get("TINY_ORTHO_TEST_DATA"):
            pytest.skip("TINY_ORTHO_TEST_DATA does not name a folder of real images")
        photographs = sorted(Path(os.environ["TINY_ORTHO_TEST_DATA"]).rglob("[0-9]*.jpg"))
        return photographs[:: len(photographs) // 4]
    coarse = Image.fromarray(np.random.default_rng(0).integers(0, 256, (19, 23, 3), dtype=np.uint8))
    pictures = {
        "wide.png": coarse.resize((500, 375)),
        "wide.jpg": coarse.resize((640, 427)),
        "tall.jpg": coarse.resize((387, 480)).convert("L"),
        "small.png": coarse.resize((90, 131)).convert("L"),
    }
    for name, picture in pictures.items():
        picture.save(tmp_path / name)
    return [tmp_path / name for name in pictures]


def assert_same_logits(model, images, reference):
    lines = run("tiny-ortho", "predict", model, *images, "--json").splitlines()
    for path, line in zip(images, lines, strict=True):
        with Image.open(path) as image:
            expected = reference(image.convert("RGB"))[0]
        error = (torch.tensor(json.loads(line)["logits"]) - expected).abs().max()
        assert error <= 1e-4 * expected.abs().max(), path


def timm_reference(network):
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    return lambda image: network.eval()(transform(image)[None])


def transformers_reference(source):
    network = transformers.ViTForImageClassification.from_pretrained(source).eval()
    processor = transformers.ViTImageProcessorPil.from_pretrained(source)
    return lambda image: network(**processor(image, return_tensors="pt")).logits


def save_timm_folder(network, folder, **model_args):
    timm.models.save_for_hf(network, folder, model_args=model_args, safe_serialization=True)


@needs_hub
@pytest.mark.parametrize("hub_id", ["timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k"])
def test_hub_resnets_predict_as_in_timm(hub_id, images):
    network = timm.create_model(f"hf-hub:{hub_id}", pretrained=True)
    assert_same_logits(hub_id, images, timm_reference(network))


@needs_hub
def test_the_hub_vit_predicts_as_in_transformers(images):
    hub_id = "google/vit-base-patch16-224"
    assert_same_logits(hub_id, images, transformers_reference(hub_id))


@pytest.mark.parametrize("name", ["resnet18", TINY_VIT])
def test_a_timm_folder_predicts_as_in_timm(tmp_path, name, images):
    network = timm.create_model(name, num_classes=7)
    save_timm_folder(network, tmp_path / "model")
    assert_same_logits(tmp_path / "model", images, timm_reference(network))


def test_a_transformers_folder_predicts_as_in_transformers(tmp_path, images):
    config = transformers.ViTConfig(
        hidden_size=192,
        intermediate_size=768,
        num_attention_heads=3,
        image_size=96,
        layer_norm_eps=1e-2,  # large enough to show if it were ignored
        num_labels=7,
    )
    folder = tmp_path / "model"
    transformers.ViTForImageClassification(config).save_pretrained(folder)
    transformers.ViTImageProcessorPil(size=96, image_std=[0.2, 0.3, 0.4]).save_pretrained(folder)
    assert_same_logits(folder, images, transformers_reference(folder))


@pytest.mark.parametrize("old_grid", [(14, 14), (6, 10)])
@pytest.mark.parametrize("grid", [(14, 14), (24, 24), (7, 7), (10, 6), (9, 20)])
def test_position_embeddings_are_resampled_as_in_timm(tmp_path, old_grid, grid):
    size = [16 * patches for patches in old_grid]
    network = timm.create_model(TINY_VIT, img_size=size)
    save_timm_folder(network, tmp_path / "model", img_size=size)
    saved = tmp_path / "saved.safetensors"
    run("image-probe", "transfer", saved, tmp_path / "model", TINY_VIT, 16 * grid[1], 16 * grid[0])
    expected = resample_abs_pos_embed(network.pos_embed, list(grid), list(old_grid))
    assert (load_file(saved)["pos_embed"] - expected).abs().max() <= 1e-5 * expected.abs().max()


def test_a_bare_file_of_timm_is_fine_tuned_into_one_that_timm_loads(tmp_path):
    original = timm.create_model("resnet18").state_dict()
    bare, saved = tmp_path / "bare.safetensors", tmp_path / "saved.safetensors"
    save_file(original, bare)
    run("image-probe", "transfer", saved, bare, "resnet18", 224, 224)
    network = timm.create_model("resnet18", num_classes=3, checkpoint_path=saved)
    for key, tensor in network.state_dict().items():
        assert key.startswith("fc.") or torch.equal(tensor, original[key]), key


def test_inception_s_auxiliary_head_is_passed_over(tmp_path):
    network = timm.create_model("inception_v3", aux_logits=True)
    save_timm_folder(network, tmp_path / "model")
    Image.new("RGB", (50, 40), "gray").save(tmp_path / "gray.png")
    assert "logits" in run(
        "tiny-ortho", "predict", tmp_path / "model", tmp_path / "gray.png", "--json"
    )


def test_safetensors_files_go_both_ways(tmp_path):
    values = 100 * torch.rand(3, 5)
    dtypes = [torch.float64, torch.float32, torch.bfloat16, torch.int64, torch.uint8]
    tensors = {str(dtype): values.to(dtype) for dtype in dtypes}
    every_half = torch.arange(-(2**15), 2**15).to(torch.int16).view(torch.float16)
    tensors |= {"half": every_half, "scalar": torch.tensor(3), "empty": torch.zeros(0, 2)}
    save_file(tensors, tmp_path / "theirs", metadata={"note": "é"})
    run("image-probe", "copy", tmp_path / "ours", tmp_path / "theirs")
    expected = tensors | {"half": every_half.float()}
    torch.testing.assert_close(
        load_file(tmp_path / "ours"), expected, rtol=0, atol=0, equal_nan=True
    )
    with safe_open(tmp_path / "ours", "pt") as ours:
        assert ours.metadata() == {"note": "é"}
