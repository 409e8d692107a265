"""Every architecture in PyTorch: timm's, and the studies' own as their papers draw them."""

from collections import OrderedDict

import timm
import torch
from torch import nn


class _Stem(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        for size in (3, 5, 7):
            self.add_module(f"conv{size}", nn.Conv2d(3, 1, size, padding=size // 2))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + torch.cat([conv(x).relu() for conv in self.children()], dim=1)


class _FlattenChannelsLast(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.permute(0, 2, 3, 1).flatten(1)


def _named(**parts: nn.Module) -> nn.Module:
    return nn.Sequential(OrderedDict(parts))


def _photo_cnn(filters: list[int], size: tuple[int, int], classes: int) -> nn.Module:
    blocks = [
        _named(
            conv=nn.Conv2d(inputs, outputs, 3, padding=1),
            act=nn.ReLU(inplace=True),
            pool=nn.MaxPool2d(2),
            drop=nn.Dropout(0.25),
        )
        for inputs, outputs in zip([3, *filters], filters, strict=False)
    ]
    values = (size[0] >> len(filters)) * (size[1] >> len(filters)) * filters[-1]
    return _named(
        features=nn.Sequential(*blocks),
        flatten=_FlattenChannelsLast(),
        dense=nn.Linear(values, 128),
        act=nn.ReLU(inplace=True),
        drop=nn.Dropout(0.5),
        head=nn.Linear(128, classes),
    )


def _mlp(inputs: int, classes: int) -> nn.Module:
    return _named(
        fc1=nn.Linear(inputs, 64),
        act1=nn.ReLU(inplace=True),
        fc2=nn.Linear(64, 24),
        act2=nn.ReLU(inplace=True),
        head=nn.Linear(24, 1 if classes == 2 else classes),
        against_zero=nn.ConstantPad1d((1, 0), 0) if classes == 2 else nn.Identity(),
    )


def create(name: str, size: tuple[int, int], classes: int | None = None) -> nn.Module:
    """With random weights, for images of this height and width."""
    if name == "mlp":
        return _mlp(size[1], classes or 2)
    if name == "photo_cnn_facial":
        return _photo_cnn([32, 64, 64, 128], size, classes or 4)
    if name == "photo_cnn_intraoral":
        return _photo_cnn([32], size, classes or 5)

    plain = name.removeprefix("enhanced_")
    sized = {"img_size": size} if timm.get_pretrained_cfg_value(plain, "fixed_input_size") else {}
    model: nn.Module = timm.create_model(plain, num_classes=classes or 1000, **sized)
    if name != plain:
        model.stem = stem = _Stem()
        model.register_forward_pre_hook(lambda _, inputs: stem(*inputs))
    return model
