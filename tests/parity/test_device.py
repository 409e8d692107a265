"""Convolution, attention and whole models at full size, against PyTorch on the same device.

On a GPU that means cuDNN. PyTorch runs each case twice, in fp64 for the truth and in the case's own
precision, and our error may be only a few times its own. So no tolerance has to be guessed.
"""

import contextlib
import copy
import os
from collections.abc import Callable

import pytest
import torch
from test_models import create_model
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

Tensors = dict[str, torch.Tensor]
Probe = Callable[[str, str, Tensors], Tensors]

DEVICE = os.environ.get("TINY_ORTHO_DEVICE", "")
pytestmark = [
    pytest.mark.skipif(not DEVICE, reason="set TINY_ORTHO_DEVICE to cuda or cpu"),
    pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=["bf16", "fp32"]),
]
torch.backends.cudnn.allow_tf32 = False


def assert_as_accurate(ours: Tensors, peer: Tensors, truth: Tensors, slack: float = 1e-5) -> None:
    for key, true in truth.items():
        assert ours[key].shape == true.shape, key
        error, peers = ((x[key].to(true) - true).norm() / true.norm() for x in (ours, peer))
        assert error <= 3 * peers + slack, (
            f"{key}: we are off by {error:.1e}, PyTorch by {peers:.1e}"
        )


def random(dtype: torch.dtype, *shape: int) -> torch.Tensor:
    return torch.randn(shape).to(dtype)


def check_unit(
    probe: Probe, name: str, op: Callable[..., torch.Tensor], inputs: Tensors, constants: Tensors
) -> None:
    dtype = next(iter(inputs.values())).dtype

    def results(precision: torch.dtype) -> Tensors:
        leaves = {k: x.to(DEVICE, precision, copy=True).requires_grad_() for k, x in inputs.items()}
        output = op(**leaves)
        output.backward(constants.setdefault("seed", random(dtype, *output.shape)).to(output))
        return {"output": output.detach()} | {key: x.grad for key, x in leaves.items()}

    peer, truth = results(dtype), results(torch.float64)
    assert_as_accurate(probe("unit", name, inputs | constants), peer, truth)


@pytest.mark.parametrize(
    ("images", "filters", "window", "stride", "groups"),
    [
        ((4, 224, 224, 3), 64, 7, 2, 1),
        ((8, 56, 56, 64), 64, 3, 1, 1),
        ((8, 55, 57, 64), 128, 3, 2, 1),
        ((4, 7, 7, 512), 512, 3, 1, 1),
        ((4, 14, 14, 1024), 2048, 1, 2, 1),
        ((4, 28, 28, 256), 256, 3, 1, 32),
        ((4, 28, 28, 96), 96, 7, 1, 96),
    ],
    ids=str,
)
def test_conv(
    probe: Probe,
    dtype: torch.dtype,
    images: tuple[int, ...],
    filters: int,
    window: int,
    stride: int,
    groups: int,
) -> None:
    def convolve(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        x, weight = x.permute(0, 3, 1, 2), weight.permute(0, 3, 1, 2)
        return F.conv2d(x, weight, None, stride, window // 2, 1, groups).permute(0, 2, 3, 1)

    weight = random(dtype, filters, window, window, images[3] // groups)
    settings = {"settings": torch.tensor([stride, window // 2, groups])}
    check_unit(probe, "conv", convolve, {"x": random(dtype, *images), "weight": weight}, settings)


@pytest.mark.parametrize(
    ("batch", "tokens", "heads", "dim"),
    [(16, 197, 12, 64), (1, 197, 12, 64), (4, 196, 4, 48), (2, 1025, 3, 64), (2, 577, 2, 128)],
)
def test_attention(
    probe: Probe, dtype: torch.dtype, batch: int, tokens: int, heads: int, dim: int
) -> None:
    def attend(qkv: torch.Tensor) -> torch.Tensor:
        by_cudnn = qkv.is_cuda and qkv.dtype == torch.bfloat16  # it has no fp32 attention
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION) if by_cudnn else contextlib.nullcontext():
            return F.scaled_dot_product_attention(*qkv.permute(2, 0, 3, 1, 4)).transpose(1, 2)

    check_unit(probe, "attention", attend, {"qkv": random(dtype, batch, tokens, 3, heads, dim)}, {})


def test_window_attention(probe: Probe, dtype: torch.dtype) -> None:
    images, windows, heads, tokens = 4, 16, 4, 49
    mask = (torch.rand(windows, 1, tokens, tokens) < 0.25) * -100.0

    def attend(qkv: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        added = (bias + mask.to(bias)).repeat(images, 1, 1, 1)
        return F.scaled_dot_product_attention(*qkv.permute(2, 0, 3, 1, 4), added).transpose(1, 2)

    qkv = random(dtype, images * windows, tokens, 3, heads, 32)
    inputs = {"qkv": qkv, "bias": random(dtype, heads, tokens, tokens)}
    check_unit(probe, "attention", attend, inputs, {"mask": mask})


@pytest.mark.parametrize("name", ["resnet18", "resnet50", "enhanced_vit_base_patch16_224"])
def test_model(probe: Probe, dtype: torch.dtype, name: str) -> None:
    start = create_model(name, (224, 224))
    images, labels = random(dtype, 4, 3, 224, 224), torch.tensor([4, 0, 2, 2])

    def results(precision: torch.dtype) -> Tensors:
        stored = torch.promote_types(precision, torch.float32)
        model = copy.deepcopy(start).to(DEVICE, stored)
        with torch.autocast(DEVICE, torch.bfloat16, precision == torch.bfloat16):
            logits = model(images.to(DEVICE, stored))
            loss = F.cross_entropy(logits, labels.to(DEVICE), label_smoothing=0.1)
        loss.backward()
        return {"logits": logits.detach()} | {
            f"grad.{k}": x.grad for k, x in model.named_parameters()
        }

    inputs = {
        "images": images.permute(0, 2, 3, 1),
        "labels": labels,
        "class_weights": torch.ones(5),
    }
    ours = probe("model", name, start.state_dict() | inputs)
    # A ReLU input within rounding of zero may fall on either side, for us or for PyTorch.
    assert_as_accurate(ours, results(dtype), results(torch.float64), slack=0.02)
