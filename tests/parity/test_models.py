"""Every registered architecture against timm, or against its paper drawn in PyTorch."""

import json
import os
import shutil

import numpy as np
import peer_models
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import load_file
from test_predict import assert_same_logits, run, save_timm_folder, timm_reference
from torch import nn
from torch.nn import functional as F

ON_CUDA = os.environ.get("TINY_ORTHO_DEVICE") == "cuda"
OURS = ("enhanced_", "photo_", "mlp", "vit_mini")
TIMM_NAMES = [
    *(f"resnet{depth}" for depth in (18, 34, 50, 101, 152)),
    *("resnext50_32x4d", "resnext101_32x8d", "inception_v3", "tf_efficientnetv2_s"),
    *(f"vgg{depth}" for depth in (11, 13, 16, 19)),
    *(f"densenet{depth}" for depth in (121, 169, 201)),
    *(f"mobilenetv2_{width}" for width in ("050", "100", "140")),
    *(f"efficientnet_b{size}" for size in range(5)),
    *(f"vit_{size}_patch16_224" for size in ("tiny", "small", "base", "large")),
    *(f"vit_{size}_patch32_224" for size in ("base", "large")),
    *(f"swin_{size}_patch4_window7_224" for size in ("tiny", "small", "base")),
    *(f"convit_{size}" for size in ("tiny", "small", "base")),
]


def create_model(name, size):
    model = peer_models.create(name, size, classes=5)
    with torch.no_grad():
        for key, parameter in model.named_parameters():
            if parameter.ndim == 1:  # as timm starts them, some would switch whole branches off
                parameter.uniform_(*((0.3, 1) if key.endswith("weight") else (-0.2, 0.2)))
            if key.endswith("bias_table"):
                parameter.normal_()
            # Fifty branches at full strength amplify rounding until PyTorch's own fp32 logits are
            # 2e-4 from its fp64 ones. Trained branches are weaker.
            if name.startswith("resne") and key.endswith("bn3.weight"):
                parameter.mul_(0.3)
    for module in model.modules():
        if isinstance(module, nn.Dropout):
            module.p = 0
        elif isinstance(module, timm.layers.DropPath):
            module.drop_prob = 0
    return model


def listed():
    return {
        row["name"]: row
        for row in map(json.loads, run("tiny-ortho", "models", "--json").splitlines())
    }


def test_the_registry_says_what_timm_does():
    ours = {name: row for name, row in listed().items() if not name.startswith(OURS)}
    assert sorted(ours) == sorted(TIMM_NAMES)
    for name, row in ours.items():
        with torch.device("meta"):
            network = timm.create_model(name, num_classes=1000)
        assert row["parameters"] == sum(x.numel() for x in network.parameters()), name
        if row["weights"].startswith("timm/"):
            theirs = timm.get_pretrained_cfg(row["weights"].removeprefix("timm/"))
            assert (theirs.hf_hub_id, theirs.classifier) == (row["weights"], row["head"])
            assert row["size"] == "{2}x{1}".format(*theirs.input_size), name
            assert (row["interpolation"], row["crop_fraction"]) == (
                theirs.interpolation,
                theirs.crop_pct,
            ), name
            assert (row["mean"], row["deviation"]) == (list(theirs.mean), list(theirs.std)), name


@pytest.mark.parametrize("name", TIMM_NAMES)
def test_a_timm_folder_predicts_as_in_timm_and_timm_loads_what_we_save(tmp_path, name):
    torch.manual_seed(0)
    _, height, width = timm.get_pretrained_cfg_value(name, "input_size")
    network = create_model(name, (height, width))
    generator = np.random.default_rng(0)
    coarse = generator.integers(0, 256, (3, 40, 50, 3), dtype=np.uint8)
    pictures = [Image.fromarray(pixels).resize((500, 375)) for pixels in coarse]
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    with torch.no_grad():
        norms = [part for part in network.modules() if isinstance(part, nn.BatchNorm2d)]
        for norm in norms:
            norm.momentum = 1  # takes its statistics from pictures like the one to be classified
        if norms:
            network.train()(torch.stack([transform(picture) for picture in pictures[1:]]))
        save_timm_folder(network, tmp_path / "model")
        pictures[0].save(tmp_path / "picture.png")
        assert_same_logits(tmp_path / "model", [tmp_path / "picture.png"], timm_reference(network))

    saved = tmp_path / "saved.safetensors"
    run("image-probe", "transfer", saved, tmp_path / "model", name, width, height)
    original = network.state_dict()
    head = network.pretrained_cfg["classifier"]
    kept = {key: x.clone() for key, x in original.items() if not key.startswith(head + ".")}
    network.reset_classifier(3)
    network.load_state_dict(load_file(saved))  # strictly, so no key is missing or left over
    assert all(torch.equal(network.state_dict()[key], x) for key, x in kept.items())
    shutil.rmtree(tmp_path)


# In fp32, a ReLU input within rounding of zero may fall on either side, which changes the gradients
# behind it by more than the tolerance. Large networks always have some, so they use fp64.
@pytest.mark.parametrize(
    ("name", "size", "dtype"),
    [
        ("resnet18", (64, 48), torch.float32),
        ("resnet18", (70, 45), torch.float64),
        ("resnet50", (64, 48), torch.float64),
        ("resnet101", (33, 33), torch.float64),
        ("resnet152", (33, 33), torch.float64),
        ("resnext50_32x4d", (40, 33), torch.float64),
        ("resnext101_32x8d", (33, 33), torch.float64),
        ("vgg16", (32, 67), torch.float64),
        ("vgg19", (32, 32), torch.float64),
        ("densenet121", (64, 45), torch.float64),
        ("inception_v3", (75, 107), torch.float64),
        ("mobilenetv2_100", (64, 45), torch.float64),
        ("efficientnet_b0", (128, 97), torch.float32),
        ("efficientnet_b4", (64, 45), torch.float64),
        ("tf_efficientnetv2_s", (64, 45), torch.float64),
        ("vit_tiny_patch16_224", (224, 160), torch.float32),
        ("vit_base_patch16_224", (224, 224), torch.float32),
        ("vit_base_patch32_224", (224, 224), torch.float32),
        ("vit_large_patch16_224", (64, 64), torch.float32),
        ("vit_large_patch32_224", (64, 96), torch.float32),
        ("enhanced_vit_base_patch16_224", (224, 224), torch.float32),
        ("swin_tiny_patch4_window7_224", (256, 96), torch.float32),  # windows padded, and shrunk
        ("swin_base_patch4_window7_224", (224, 224), torch.float32),
        ("convit_tiny", (96, 96), torch.float32),
        ("convit_base", (224, 224), torch.float32),
        ("photo_cnn_facial", (50, 37), torch.float64),
        ("photo_cnn_intraoral", (32, 21), torch.float32),
        ("mlp", (1, 7), torch.float32),
    ],
)
def test_logits_and_every_gradient(probe, name, size, dtype):
    if dtype == torch.float64 and ON_CUDA:
        pytest.skip("models run in fp64 on the CPU only; test_device.py has these")
    model = create_model(name, size).to(dtype)
    images = torch.randn((3, size[1]) if name == "mlp" else (3, 3, *size), dtype=dtype)
    labels, weights = torch.tensor([4, 0, 2]), torch.rand(5, dtype=dtype) + 0.5
    inputs = {"images": images.movedim(1, -1), "labels": labels, "class_weights": weights}
    ours = probe("model", name, model.state_dict() | inputs)

    # The reference is in fp64, since PyTorch's own rounding in fp32 can pass the tolerance.
    model, images, weights = model.double(), images.double(), weights.double()
    logits = model(images)
    F.cross_entropy(logits, labels, weight=weights, label_smoothing=0.1).backward()
    expected = {"logits": logits}
    expected |= {f"grad.{key}": x.grad for key, x in model.named_parameters()}
    expected |= {f"state.{key}": x for key, x in model.state_dict().items()}
    expected["eval_logits"] = model.eval()(images)
    assert ours.keys() == expected.keys()

    tolerance = 1e-4 if dtype == torch.float32 else 1e-8
    for key, theirs in expected.items():
        scale = theirs.abs().max()
        # A norm or a softmax after a bias cancels it, which leaves a gradient of rounding errors.
        partner = expected.get(key.removesuffix("bias") + "weight")
        if key.startswith("grad.") and partner is not None and scale < 1e-4 * partner.abs().max():
            scale = partner.abs().max()
        error = (ours[key] - theirs).abs().max() / scale
        assert ours[key].shape == theirs.shape, key
        assert error <= tolerance, f"{key}: {error:.2e}"
