"""The cases of tiny-ortho-bench in PyTorch, at its best settings.

Each case has several ways that PyTorch can do it, and the quickest one counts.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import peer_autoaugment
import peer_models
import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

Run = Callable[[], object]
Ways = dict[str, Callable[[], Run]]  # each call makes a run with tensors of its own
Op = Callable[..., torch.Tensor]

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}
CUDA_ATTENTION = {
    "cuDNN": SDPBackend.CUDNN_ATTENTION,
    "flash": SDPBackend.FLASH_ATTENTION,
    "efficient": SDPBackend.EFFICIENT_ATTENTION,
    "math": SDPBackend.MATH,
}


@dataclass
class _Case:
    kind: str
    variant: str  # fwd, fwdbwd or a model's name
    dtype: torch.dtype
    sizes: list[int]
    device: str

    def random(self, *shape: int) -> torch.Tensor:
        return torch.empty(shape, device=self.device).uniform_(-1, 1).to(self.dtype)

    def images(self, *shape: int) -> torch.Tensor:
        return self.random(*shape).contiguous(memory_format=torch.channels_last)

    def run(self, op: Op, *inputs: torch.Tensor) -> Run:
        if self.variant != "fwdbwd":
            forward: Run = torch.inference_mode()(lambda: op(*inputs))
            return forward
        seed = torch.empty_like(op(*inputs)).uniform_(-1, 1)
        leaves = [x.detach().requires_grad_() for x in inputs]
        return lambda: torch.autograd.grad(op(*leaves), leaves, seed)


def _attention_kernels(device: str) -> dict[str, Op]:
    attend = functional.scaled_dot_product_attention
    if device == "cpu":
        return {"default": attend}
    return {name: sdpa_kernel(backend)(attend) for name, backend in CUDA_ATTENTION.items()}


def _attention(case: _Case) -> Ways:
    batch, heads, tokens, dim = case.sizes
    layouts: dict[str, Callable[[], torch.Tensor]] = {
        "by head": lambda: case.random(batch, heads, tokens, dim),
        "by token": lambda: case.random(batch, tokens, heads, dim).transpose(1, 2),
    }

    def make_run(attend: Op, make_input: Callable[[], torch.Tensor]) -> Run:
        return case.run(attend, *(make_input() for _ in "qkv"))

    return {
        f"{kernel}, {layout}": partial(make_run, attend, make_input)
        for kernel, attend in _attention_kernels(case.device).items()
        for layout, make_input in layouts.items()
    }


def _window_attention(case: _Case) -> Ways:
    batch, windows, heads, tokens, dim = case.sizes
    mask = (case.random(windows, 1, tokens, tokens) < -0.5).to(case.dtype) * -100

    def make_run(attend: Op) -> Run:
        # With the windows counted as heads, the bias need not be repeated for each image.
        qkv = [case.random(batch, windows * heads, tokens, dim) for _ in "qkv"]
        return case.run(
            lambda q, k, v, bias: attend(q, k, v, (bias + mask).view(1, -1, tokens, tokens)),
            *qkv,
            case.random(heads, tokens, tokens),
        )

    kernels = _attention_kernels(case.device)
    return {kernel: partial(make_run, attend) for kernel, attend in kernels.items()}


def _matmul(case: _Case) -> Ways:
    rows, depth, columns = case.sizes

    def make_run(op: Op) -> Run:
        return case.run(op, case.random(rows, depth), case.random(columns, depth))

    def onednn(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, weight, None, "none", [], "")

    ways: Ways = {"default": partial(make_run, functional.linear)}
    if case.device == "cpu":
        ways["oneDNN"] = partial(make_run, onednn)  # much quicker than MKL on some processors
    return ways


def _conv(case: _Case) -> Ways:
    batch, size, channels, filters, window, stride = case.sizes
    convolve = partial(functional.conv2d, stride=stride, padding=window // 2)
    shapes = [(batch, channels, size, size), (filters, channels, window, window)]
    name = "cuDNN" if case.device == "cuda" else "default"
    return {name: lambda: case.run(convolve, *(case.images(*shape) for shape in shapes))}


def _streaming(case: _Case) -> Ways:
    op = functional.gelu if case.kind == "gelu" else torch.clone
    return {"default": lambda: case.run(op, case.random(*case.sizes))}


def _norm(case: _Case) -> Ways:
    def normalise(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        if case.kind == "layer_norm":
            return functional.layer_norm(x, weight.shape, weight, bias)
        return functional.batch_norm(x, None, None, weight, bias, training=True)

    shapes = [case.sizes, case.sizes[1:], case.sizes[1:]]
    return {"default": lambda: case.run(normalise, *(case.random(*shape) for shape in shapes))}


def _model_run(case: _Case, compiled: bool) -> Run:
    batch, size = case.sizes
    model = peer_models.create(case.variant, (size, size))
    model = model.to(case.device, memory_format=torch.channels_last).train(case.kind == "train")
    if compiled:
        model.compile(dynamic=False)
    is_table = case.variant == "mlp"
    images = 2 * (case.random(batch, size) if is_table else case.images(batch, 3, size, size))
    if case.kind == "infer":
        return case.run(model.to(case.dtype), images)

    images, labels = images.float(), torch.zeros(batch, dtype=torch.long, device=case.device)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4, momentum=0.9, fused=True)

    def step() -> None:
        optimizer.zero_grad()
        # A CUDA graph cannot hold autocast's cache, which saves nothing when each weight acts once.
        with torch.autocast(case.device, torch.bfloat16, case.dtype == torch.bfloat16, False):
            loss = functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()

    return step


def _detector(case: _Case) -> Ways:
    import peer_detector  # a GPU's host may lack torchvision

    batch, side = case.sizes
    choices = (case.kind.startswith("light"), case.variant == "fwdbwd")
    is_bf16 = case.dtype == torch.bfloat16
    return {"default": partial(peer_detector.run_for, *choices, batch, side, is_bf16)}


def _autoaugment(case: _Case) -> Ways:
    layouts = {"channels first": torch.contiguous_format, "channels last": torch.channels_last}
    batch, side = case.sizes
    return {way: partial(peer_autoaugment.run_for, batch, side, x) for way, x in layouts.items()}


OPS = {
    "autoaugment": _autoaugment,
    "keypoint_rcnn": _detector,
    "light_keypoint_rcnn": _detector,
    "attention": _attention,
    "window_attention": _window_attention,
    "matmul": _matmul,
    "conv": _conv,
    "gelu": _streaming,
    "copy": _streaming,
    "layer_norm": _norm,
    "batch_norm": _norm,
}


def is_model(name: str) -> bool:
    return name.startswith(("train/", "infer/"))


def ways_for(name: str, device: str = "cpu", compiled: bool = False) -> Ways:
    """Every way to do a case, such as attention/fwd/fp32/16x12x197x64. Some may refuse to run."""
    kind, *variant, precision, shape = name.split("/")
    sizes = [int(size) for size in shape.split("x")]
    case = _Case(kind, variant[0] if variant else "fwd", DTYPES[precision], sizes, device)
    if is_model(name):
        return {"compiled, graph" if compiled else "eager": partial(_model_run, case, compiled)}
    return OPS[kind](case)
