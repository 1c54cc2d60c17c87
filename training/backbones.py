"""Feature extractors: any timm model, from the hub or a file, and a small one from scratch."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from shared.errors import InputError
from shared.networks.classifiers import SMALL


class Backbone(nn.Module):
    """uint8 `[batch, height, width, channels]` to features, with resizing and scaling inside."""

    mean: Tensor
    deviation: Tensor

    def __init__(
        self, net: nn.Module, resolution: int, mean: list[float], deviation: list[float]
    ) -> None:
        super().__init__()
        self.net, self.resolution = net, resolution
        self.register_buffer("mean", 255 * torch.tensor(mean).view(1, -1, 1, 1))
        self.register_buffer("deviation", 255 * torch.tensor(deviation).view(1, -1, 1, 1))

    def forward(self, pixels: Tensor) -> Tensor:
        scaled = (pixels.permute(0, 3, 1, 2).float() - self.mean) / self.deviation
        size = (self.resolution, self.resolution)
        features: Tensor = self.net(functional.interpolate(scaled, size, mode="bilinear"))
        return features


def _small_cnn(channels: int) -> nn.Module:
    layers: list[nn.Module] = []
    for width, pool in (
        (16, False),
        (24, True),
        (48, False),
        (48, True),
        (96, False),
        (128, False),
    ):
        layers += [nn.Conv2d(channels, width, 3, padding=1, bias=False)]
        layers += [nn.MaxPool2d(2)] if pool else []
        layers += [nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
        channels = width
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())


def load_backbone(
    name: str, resolution: int, channels: int, weights: Path | None = None, pooled: bool = True
) -> Backbone:
    """Build a backbone. Unless `pooled`, a timm model gives its last feature map.

    A model that cannot take `resolution` gets the one that it was made for.
    """
    if name == SMALL:
        return Backbone(_small_cnn(channels), resolution, [0.5] * channels, [0.3] * channels)
    if weights and not (weights.is_file() and weights.suffix == ".safetensors"):
        raise InputError(f"--weights: {weights} is not a .safetensors file.")
    try:
        import timm
    except (ImportError, RuntimeError) as error:
        raise InputError(
            f"The backbone '{name}' needs timm and torchvision ({error}). "
            f"Install the 'train' extra, or use --backbone {SMALL}."
        ) from None

    def create(**size: int) -> Any:
        return timm.create_model(
            name,
            pretrained=True,
            pretrained_cfg_overlay={"file": str(weights)} if weights else None,
            num_classes=0,
            global_pool=None if pooled else "",
            **size,  # type: ignore[arg-type]
        ).eval()

    try:
        net = create()
    except Exception as error:  # timm passes on whatever the hub or the file's reader raised
        raise InputError(
            f"Cannot load the backbone '{name}': {error}\n"
            "Give a timm model's name, and --weights FILE if the hub is out of reach."
        ) from None
    config = net.pretrained_cfg
    try:
        sized = create(img_size=resolution) if config.get("fixed_input_size") else net
        features = sized(torch.zeros(1, 3, resolution, resolution))
        net = sized
    except Exception:  # each architecture objects to a size in its own way
        print(f"{name} cannot take {resolution} px, so it gets {config['input_size'][-1]}.")
        resolution = config["input_size"][-1]
        features = net(torch.zeros(1, 3, resolution, resolution))
    if not pooled and (
        features.ndim != 4 or features.shape[1] == features.shape[2] != features.shape[3]
    ):
        net = _LastMap(net)
    return Backbone(net, resolution, list(config["mean"]), list(config["std"]))


class _LastMap(nn.Module):
    """A transformer's last tokens, as a map `[batch, channels, height, width]`."""

    def __init__(self, net: Any) -> None:
        super().__init__()
        self.net = net

    def forward(self, pixels: Tensor) -> Tensor:
        maps: list[Tensor] = self.net.forward_intermediates(
            pixels, 1, norm=True, intermediates_only=True
        )
        return maps[0]


def freeze_slow_layers(backbone: Backbone, pixels: Tensor) -> list[nn.Module]:
    """Freeze what costs a CPU most to tune and transfers best, and return the frozen layers.

    Those are all up to the last convolution at a quarter of the resolution or more, and
    depthwise kernels.
    """
    calls: list[tuple[nn.Module, int]] = []
    layers = [m for m in backbone.net.modules() if list(m.parameters(recurse=False))]

    def record(layer: nn.Module, _: object, out: Tensor) -> None:
        # Other layers, as in transformers, may keep their channels last.
        has_area = isinstance(layer, nn.Conv2d | nn.BatchNorm2d)
        calls.append((layer, out.shape[2:].numel() if has_area else 0))

    hooks = [layer.register_forward_hook(record) for layer in layers]
    with torch.no_grad():
        backbone.eval()(pixels[:1])
    for hook in hooks:
        hook.remove()
    wide = [i for i, (_, area) in enumerate(calls) if area >= (backbone.resolution // 4) ** 2]
    frozen = [layer for layer, _ in calls[: max(wide, default=-1) + 1]]
    frozen += [m for m in layers if isinstance(m, nn.Conv2d) and m.groups == m.in_channels > 1]
    for layer in frozen:
        layer.requires_grad_(False)
    return frozen
