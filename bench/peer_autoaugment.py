"""Faster AutoAugment in PyTorch: the parity tests' reference, and the benchmark's peer.

It draws the same random numbers as tiny_ortho, so that whole steps can be compared.
"""

import itertools
import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

MASK = 2**64 - 1
TEMPERATURE = 0.05


class Random:
    """As in core/random.hpp."""

    def __init__(self, seed: int) -> None:
        self.key, self.counter = self.mix(0, seed), itertools.count()

    @staticmethod
    def mix(key: int, counter: int) -> int:
        x = (key + (counter + 1) * 0x9E3779B97F4A7C15) & MASK
        x = ((x ^ x >> 30) * 0xBF58476D1CE4E5B9) & MASK
        x = ((x ^ x >> 27) * 0x94D049BB133111EB) & MASK
        return x ^ x >> 31

    def fork(self, label: int) -> "Random":
        return Random(self.mix(~self.key & MASK, label))

    def bits(self) -> int:
        return self.mix(self.key, next(self.counter))

    def uniform(self, *shape: int) -> Tensor:
        lots = [(self.bits() >> 11) * 2.0**-53 for _ in range(math.prod(shape))]
        return torch.tensor(lots, dtype=torch.float64).view(shape)


def moved(x: Tensor, *motion: Tensor | float) -> Tensor:
    """`motion` is in pixels from the centre, and a sampling grid runs from -1 to 1."""
    matrix = torch.stack([torch.as_tensor(entry, dtype=x.dtype) for entry in motion]).view(2, 3)
    half = x.new_tensor([(x.shape[3] - 1) / 2, (x.shape[2] - 1) / 2, 1])
    theta = (matrix * half / half[:2, None]).expand(len(x), 2, 3)
    grid = functional.affine_grid(theta, x.shape, align_corners=True)
    return functional.grid_sample(x, grid, padding_mode="reflection", align_corners=True)


def rotated(x: Tensor, degrees: Tensor) -> Tensor:
    angle = degrees.deg2rad()
    return moved(x, angle.cos(), -angle.sin(), 0, angle.sin(), angle.cos(), 0)


def with_holes(x: Tensor, holes: int, side: int, amount: Tensor, random: Random) -> Tensor:
    cut = x.detach().clone()
    for image, _ in itertools.product(cut, range(holes)):
        top, left = (random.bits() % (size - side + 1) for size in x.shape[2:])
        image[:, top : top + side, left : left + side] = 0
    return cut + (amount - amount.detach())


def tinted(x: Tensor, amount: Tensor, channel: int) -> Tensor:
    return x + amount * (torch.arange(3) == channel).view(3, 1, 1)


OPERATIONS: dict[str, tuple[float, float, Callable[[Tensor, Tensor, Random], Tensor]]] = {
    "red": (-1, 1, lambda x, v, _: tinted(x, v, 0)),
    "green": (-1, 1, lambda x, v, _: tinted(x, v, 1)),
    "blue": (-1, 1, lambda x, v, _: tinted(x, v, 2)),
    "brightness": (-1, 1, lambda x, v, _: x + v),
    "contrast": (0, 10, lambda x, v, _: x * v),
    "solarize": (0, 1, lambda x, v, _: torch.where(x < v, x, 1 - x)),
    "horizontal-flip": (0, 0, lambda x, v, _: x.flip(3)),
    "vertical-flip": (0, 0, lambda x, v, _: x.flip(2)),
    "rotate": (-180, 180, lambda x, v, _: rotated(x, v)),
    "shift-x": (-1, 1, lambda x, v, _: moved(x, 1, 0, -v * x.shape[3], 0, 1, 0)),
    "shift-y": (-1, 1, lambda x, v, _: moved(x, 1, 0, 0, 0, 1, -v * x.shape[2])),
    "scale": (0.01, 10, lambda x, v, _: moved(x, 1 / v, 0, 0, 0, 1 / v, 0)),
    "hole-size": (0, 1, lambda x, v, r: with_holes(x, 16, int(v.item() * min(x.shape[2:])), v, r)),
    "hole-count": (
        0,
        1,
        lambda x, v, r: with_holes(x, int(v.item() * 16), max(min(x.shape[2:]) // 16, 1), v, r),
    ),
}


class SubPolicy(nn.Module):
    def __init__(self, stages: int) -> None:
        super().__init__()
        tables = (nn.Parameter(torch.rand(stages, len(OPERATIONS))) for _ in range(3))
        self.weights, self.chances, self.magnitudes = tables

    def forward(self, x: Tensor, random: Random) -> Tensor:
        noise = random.uniform(*self.chances.shape, len(x), 1, 1, 1).logit(1e-6).to(x.dtype)
        gates = (
            (self.chances.logit(1e-6)[..., None, None, None, None] + noise) / TEMPERATURE
        ).sigmoid()
        for stage, shares in enumerate((self.weights / TEMPERATURE).softmax(1)):
            mixed = torch.zeros_like(x)
            for i, (low, high, change) in enumerate(OPERATIONS.values()):
                amount = low + (high - low) * self.magnitudes[stage, i]
                changed = change(x, amount, Random(random.bits()))
                # PyTorch's clamp has no gradient on its limits, where black and white lie.
                mixed = mixed + shares[i] * x.lerp(changed, gates[stage, i]).clamp(
                    -1e-12, 1 + 1e-12
                )
            x = mixed
        return x


class Policy(nn.ModuleList):
    def forward(self, x: Tensor, random: Random) -> Tensor:
        chunks = min(4, len(x))
        edges = itertools.pairwise(len(x) * i // chunks for i in range(chunks + 1))
        return torch.cat(
            [
                self[random.bits() % len(self)](x[a:b], random.fork(i))
                for i, (a, b) in enumerate(edges)
            ]
        )


class Critic(nn.Module):
    def __init__(self, classes: int, width: int) -> None:
        import timm  # a GPU's host may lack it

        super().__init__()
        self.net = timm.create_model(
            "resnet18",
            num_classes=classes,
            channels=[width << i for i in range(4)],
            zero_init_last=False,
        )
        if width != 64:  # timm's stem is always 64 wide
            self.net.conv1 = nn.Conv2d(3, width, 7, 2, 3, bias=False)
            self.net.bn1 = nn.BatchNorm2d(width)
            self.net.layer1[0] = timm.models.resnet.BasicBlock(width, width)
        self.net.hidden = nn.Linear(8 * width, 8 * width)
        self.net.realness = nn.Linear(8 * width, 1)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        features = self.net.forward_features(x).mean((2, 3))
        return self.net.fc(features), self.net.realness(self.net.hidden(features).relu())


def gradient_penalty(critic: Critic, real: Tensor, augmented: Tensor, random: Random) -> Tensor:
    share = random.uniform(len(real), 1, 1, 1).to(real.dtype)
    between = augmented.lerp(real, share).requires_grad_()
    (slope,) = torch.autograd.grad(critic(between)[1].sum(), between, create_graph=True)
    return (slope.norm(dim=1) - 1).square().mean()


class Game:
    def __init__(
        self, policy: Policy, critic: Critic, layout: torch.memory_format = torch.contiguous_format
    ) -> None:
        self.policy, self.critic, self.layout = policy, critic.to(memory_format=layout), layout
        self.policy_optimizer = torch.optim.Adam(
            policy.parameters(), 1e-3, (0.0, 0.999), fused=True
        )
        self.critic_optimizer = torch.optim.Adam(
            critic.parameters(), 1e-3, (0.0, 0.999), fused=True
        )
        self.mean = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
        self.deviation = torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)

    def as_input(self, x: Tensor) -> Tensor:
        return ((x - self.mean) / self.deviation).contiguous(memory_format=self.layout)

    def step(self, images: Tensor, labels: Tensor, random: Random) -> list[float]:
        """Gives the distance, the penalty, and the class losses of real and augmented images."""
        (to_augment, to_keep), (own_labels, real_labels) = images.chunk(2), labels.chunk(2)
        real = self.as_input(to_keep)
        with torch.no_grad():
            augmented = self.as_input(self.policy(to_augment, random.fork(0)))
        logits, realness = self.critic(real)
        task = functional.cross_entropy(logits, real_labels)
        distance = realness.mean() - self.critic(augmented)[1].mean()
        penalty = gradient_penalty(self.critic, real, augmented, random.fork(1))
        self.critic_optimizer.zero_grad()
        (0.1 * task - distance + 10 * penalty).backward(inputs=list(self.critic.parameters()))
        self.critic_optimizer.step()

        logits, realness = self.critic(self.as_input(self.policy(to_augment, random.fork(2))))
        kept_class = functional.cross_entropy(logits, own_labels)
        self.policy_optimizer.zero_grad()
        (0.1 * kept_class - realness.mean()).backward(inputs=list(self.policy.parameters()))
        self.policy_optimizer.step()
        with torch.no_grad():
            for sub_policy in self.policy:
                sub_policy.chances.clamp_(0, 1)
                sub_policy.magnitudes.clamp_(0, 1)
        return [loss.item() for loss in (distance, penalty, task, kept_class)]


def run_for(batch: int, side: int, layout: torch.memory_format) -> Callable[[], object]:
    """As in bench/policy_cases.cpp."""
    game = Game(Policy(SubPolicy(4) for _ in range(40)), Critic(3, 64), layout)
    images, labels = torch.rand(batch, 3, side, side), torch.zeros(batch, dtype=torch.long)
    steps = itertools.count()
    return lambda: game.step(images, labels, Random(next(steps)))
