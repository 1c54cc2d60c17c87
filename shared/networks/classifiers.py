"""The two classifiers of a `split` model: the sensor's light one, and the edge's large one."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from shared.errors import InputError

SMALL = "small-cnn"


def conv_unit(
    inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1
) -> nn.Sequential:
    """A convolution, batch normalisation and ReLU."""
    conv = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class _Bottleneck(nn.Module):
    """MobileNetV2's inverted residual block. It starts as the identity, so it can be added late."""

    def __init__(self, width: int) -> None:
        super().__init__()
        wide = 2 * width
        last = conv_unit(wide, width, 1)[:2]
        nn.init.zeros_(last.get_parameter("1.weight"))
        self.layers = nn.Sequential(
            conv_unit(width, wide, 1), conv_unit(wide, wide, 3, groups=wide), last
        )

    def forward(self, hidden: Tensor) -> Tensor:
        change: Tensor = self.layers(hidden)
        return hidden + change


class SensorClassifier(nn.Module):
    """Pictures `[batch, channels, size, size]`, 0 to 1, to logits. `extra` blocks deepen it."""

    SIDE = 32  # larger pictures are averaged down to this, or less

    def __init__(self, channels: int, classes: int, width: int, extra: int = 0) -> None:
        super().__init__()
        self.shape = width, extra
        first, wide = 3 * width // 4, 2 * width
        self.stem = nn.Sequential(conv_unit(channels, first, 4, 2), conv_unit(first, width, 3, 2))
        self.middle = nn.Sequential(*(_Bottleneck(width) for _ in range(3 + extra)))
        self.late = nn.Sequential(
            conv_unit(width, wide, 3, 2), *(_Bottleneck(wide) for _ in range(4))
        )
        self.head = nn.Linear(wide, classes)

    def forward(self, pictures: Tensor) -> Tensor:
        if pictures.shape[2] > self.SIDE:
            pictures = functional.avg_pool2d(pictures, -(-pictures.shape[2] // self.SIDE))
        hidden = self.late(self.middle(self.stem(4 * pictures - 2)))
        logits: Tensor = self.head(hidden.relu().mean((2, 3)))
        return logits


class EdgeClassifier(nn.Module):
    """A timm model, or `small-cnn`, on pictures from 0 to 1, which it scales to `resolution`.

    `source` holds timm's arguments for loading pretrained weights. Without it nothing is fetched.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(
        self, name: str, resolution: int, channels: int, classes: int, **source: Any
    ) -> None:
        super().__init__()
        self.resolution = resolution
        if name == SMALL:
            self.net, config = _small_cnn(channels, classes), {"mean": [0.5], "std": [0.25]}
        else:
            self.net, config = _timm_model(name, resolution, classes, source)
        self.register_buffer("mean", torch.tensor(config["mean"]).view(1, -1, 1, 1))
        self.register_buffer("deviation", torch.tensor(config["std"]).view(1, -1, 1, 1))

    def forward(self, pictures: Tensor) -> Tensor:
        scaled = (pictures - self.mean) / self.deviation
        if scaled.shape[2] != self.resolution:
            scaled = functional.interpolate(scaled, (self.resolution,) * 2, mode="bilinear")
        logits: Tensor = self.net(scaled.contiguous(memory_format=torch.channels_last))
        return logits


def _small_cnn(channels: int, classes: int) -> nn.Module:
    return nn.Sequential(
        conv_unit(channels, 48, 4, 2),
        conv_unit(48, 64, 3),
        conv_unit(64, 64, 3),
        nn.MaxPool2d(2),
        conv_unit(64, 128, 3),
        conv_unit(128, 128, 3),
        conv_unit(128, 192, 3, 2),
        conv_unit(192, 192, 3),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(192, classes),
    )


def _timm_model(
    name: str, resolution: int, classes: int, source: dict[str, Any]
) -> tuple[nn.Module, Any]:
    try:
        import timm
    except (ImportError, RuntimeError) as error:
        raise InputError(
            f"The network '{name}' needs timm and torchvision ({error}). Install the 'train' extra."
        ) from None
    # A bundle gives this name, and timm would take one with a prefix as a place to fetch from.
    if ":" in name or not timm.is_model(name):
        raise InputError(f"'{name}' is neither {SMALL} nor the name of a timm model.")
    try:
        net = timm.create_model(name, num_classes=classes, img_size=resolution, **source)
    except TypeError:  # only transformers are built for one size
        net = timm.create_model(name, num_classes=classes, **source)
    return net, net.pretrained_cfg
