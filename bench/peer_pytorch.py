"""The cases of tiny-ortho-bench in PyTorch, at its best settings.

Each case gives one function for each way that PyTorch can do it, and the quickest one counts.
"""

from collections.abc import Callable

import timm
import torch
from torch.nn import functional

Run = Callable[[], object]
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}


def _random(shape: tuple[int, ...], precision: str) -> torch.Tensor:
    return torch.empty(shape).uniform_(-1, 1).to(DTYPES[precision])


def _channels_last(x: torch.Tensor) -> torch.Tensor:
    return x.contiguous(memory_format=torch.channels_last)


def _op_run(op: Callable[..., torch.Tensor], inputs: list[torch.Tensor], variant: str) -> Run:
    if variant == "fwd":
        forward: Run = torch.inference_mode()(lambda: op(*inputs))
        return forward
    seed = torch.empty_like(op(*inputs)).uniform_(-1, 1)
    leaves = [x.detach().requires_grad_() for x in inputs]
    return lambda: torch.autograd.grad(op(*leaves), leaves, seed)


def _op_runs(kind: str, variant: str, precision: str, sizes: list[int]) -> list[Run]:
    def random(*shape: int) -> torch.Tensor:
        return _random(shape, precision)

    if kind == "attention":
        batch, heads, tokens, dim = sizes
        by_head = [random(batch, heads, tokens, dim) for _ in "qkv"]
        by_token = [random(batch, tokens, heads, dim).transpose(1, 2) for _ in "qkv"]
        attend = functional.scaled_dot_product_attention
        return [_op_run(attend, qkv, variant) for qkv in (by_head, by_token)]
    if kind == "matmul":
        rows, depth, columns = sizes
        x, weight = random(rows, depth), random(columns, depth)
        runs = [_op_run(functional.linear, [x, weight], variant)]
        onednn = torch.ops.mkldnn._linear_pointwise  # much quicker than MKL on some processors
        return [
            *runs,
            _op_run(lambda a, b: onednn(a, b, None, "none", [], ""), [x, weight], variant),
        ]
    if kind == "conv":
        batch, size, channels, filters, window, stride = sizes
        inputs = [random(batch, channels, size, size), random(filters, channels, window, window)]

        def convolve(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
            return functional.conv2d(x, weight, stride=stride, padding=window // 2)

        return [_op_run(convolve, [_channels_last(x) for x in inputs], variant)]
    if kind == "gelu":
        return [_op_run(functional.gelu, [random(*sizes)], variant)]

    def normalise(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        if kind == "layer_norm":
            return functional.layer_norm(x, weight.shape, weight, bias)
        return functional.batch_norm(x, None, None, weight, bias, training=True)

    return [_op_run(normalise, [random(*sizes), random(sizes[1]), random(sizes[1])], variant)]


def _model_run(kind: str, name: str, precision: str, batch: int, size: int) -> Run:
    options = {"img_size": size} if "vit" in name else {}
    # timm has no enhanced ViT, so the peer is spared its stem.
    model = timm.create_model(name.removeprefix("enhanced_"), **options)
    model = model.to(memory_format=torch.channels_last).train(kind == "train")
    images = _channels_last(2 * _random((batch, 3, size, size), "fp32"))
    if kind == "infer":
        model, images = model.to(DTYPES[precision]), images.to(DTYPES[precision])
        return _op_run(model, [images], "fwd")

    labels = torch.randint(1000, (batch,))
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4, momentum=0.9, fused=True)

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast("cpu", enabled=precision == "bf16"):
            loss = functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()

    return step


def runs_for(case: str) -> list[Run]:
    """Every way to do a case, such as attention/fwd/fp32/16x12x197x64."""
    kind, *variant, precision, shape = case.split("/")
    sizes = [int(size) for size in shape.split("x")]
    if kind in ("train", "infer"):
        return [_model_run(kind, variant[0], precision, *sizes)]
    return _op_runs(kind, variant[0] if variant else "fwd", precision, sizes)
