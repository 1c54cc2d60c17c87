"""The network that every camera runs on its view, and its training for a fused answer."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from shared.data.views import Views
from shared.networks.classifiers import conv_unit
from shared.networks.split import to_unit
from training.corpus import Corpus, Indices
from training.finetune import augment, halved
from training.recipes.split.fitting import Schedule, fit

FEATURES, SHARED = 256, 32
# The views of an event that one step of training looks at.
MOST_VIEWS = 4


class Trunk(nn.Module):
    """uint8 `[batch, height, width, channels]` to `[batch, FEATURES]`, from any viewpoint."""

    def __init__(self, side: int, channels: int, width: int) -> None:
        super().__init__()
        stride, wide = max(2, -(-side // 8)), 2 * width
        self.stem = conv_unit(channels, width, 2 * stride, stride)
        self.fine = nn.Sequential(conv_unit(width, width, 3), conv_unit(width, width, 3))
        self.down, self.coarse = conv_unit(width, wide, 3, 2), conv_unit(wide, wide, 3)
        self.last = nn.Sequential(
            nn.Linear(4 * wide, FEATURES, bias=False), nn.BatchNorm1d(FEATURES), nn.ReLU()
        )

    def forward(self, pixels: Tensor) -> Tensor:
        hidden = self.stem(4 * to_unit(pixels) - 2)
        hidden = self.down(hidden + self.fine(hidden))
        hidden = hidden + self.coarse(hidden)
        halves = [-(-side // 2) for side in hidden.shape[2:]]
        pooled = functional.avg_pool2d(hidden, halves, ceil_mode=True)
        features: Tensor = self.last(pooled.flatten(1))
        return features


class Viewer(nn.Module):
    """The trunk, and a head that knows its viewpoint. `joint` serves only in training."""

    def __init__(self, trunk: Trunk, views: int, classes: int) -> None:
        super().__init__()
        self.trunk, self.place = trunk, nn.Parameter(torch.zeros(views, FEATURES))
        self.hidden, self.drop = nn.Linear(FEATURES, FEATURES), nn.Dropout(0.1)
        self.alone, self.share = nn.Linear(FEATURES, classes), nn.Linear(FEATURES, SHARED)
        self.joint = nn.Sequential(nn.Linear(SHARED, 128), nn.ReLU(), nn.Linear(128, classes))

    def forward(self, pixels: Tensor, views: Tensor) -> Tensor:
        """Each view's summary `[events, views, classes + SHARED]`: its logits, and features."""
        features = self.drop(self.trunk(pixels.flatten(0, 1))).unflatten(0, pixels.shape[:2])
        hidden = (self.hidden(features) + self.place[views]).relu()
        return torch.cat([self.alone(hidden), self.share(hidden)], dim=2).float()

    def fuse(self, summaries: Tensor) -> Tensor:
        """Logits `[events, classes]` with no channel. A missing view's summary is all 0."""
        total = summaries.sum(1)
        logits: Tensor = self.joint(total[:, -SHARED:]).float() + total[:, :-SHARED] / 2
        return logits

    def head(self) -> dict[str, Tensor]:
        """What a sensor applies to the trunk's features."""
        return {
            "hidden": self.hidden.weight.T,
            "place": self.place + self.hidden.bias,
            "summary": torch.cat([self.alone.weight, self.share.weight]).T,
            "bias": torch.cat([self.alone.bias, self.share.bias]),
        }


class Events:
    """A corpus as events. `table` is `[events, viewpoints]` of images, and the parts index it."""

    def __init__(self, corpus: Corpus, views: Views) -> None:
        self.views, self.table = views, views.events(corpus.images)
        self.labels, self._pixels = corpus.labels[self.table[:, 0]], torch.from_numpy(corpus.pixels)
        self.train, self.validation = map(self.within, (corpus.train, corpus.validation))

    def within(self, images: Indices) -> Indices:
        """The events that have a view among these images."""
        return np.flatnonzero(np.isin(self.table, images).any(1))

    def pixels(
        self, events: Indices, views: Tensor, rng: np.random.Generator | None, mirror: bool
    ) -> Tensor:
        """uint8 `[events, views, height, width, channels]`. With `rng` they are augmented."""
        cropped, table = self.views.form == "crops", self.table[events]
        images = table[:, 0] if cropped else np.take_along_axis(table, views.numpy(), 1).ravel()
        whole = augment(self._pixels[images], mirror, rng) if rng else self._pixels[images]
        if not cropped:
            return whole.reshape(*views.shape, *whole.shape[1:])
        crops = [self.views.cut(whole, view) for view in range(table.shape[1])]
        return torch.stack(crops, dim=1)[torch.arange(len(events))[:, None], views]


def train_viewer(
    viewer: Viewer, events: Events, shown: Indices, plan: Schedule, checkpoint: Path, mirror: bool
) -> None:
    """Tune it for a view alone and for a sum of views, of which some go missing at random."""
    device, count = viewer.place.device, len(events.views.names)

    def loss(chosen: Indices, rng: np.random.Generator) -> Tensor:
        views = torch.rand(len(chosen), count).argsort(1)[:, :MOST_VIEWS]
        summaries = viewer(events.pixels(chosen, views, rng, mirror).to(device), views.to(device))
        came = torch.rand(views.shape) < torch.tensor([1.0, 0.9, 0.9, 0.9])[:count]
        labels = torch.from_numpy(events.labels[chosen]).to(device)
        fused = viewer.fuse(summaries * came[..., None].to(device))
        alone = summaries[..., :-SHARED].flatten(0, 1), labels.repeat_interleave(views.shape[1])
        together = functional.cross_entropy(fused, labels, label_smoothing=0.1)
        return together + functional.cross_entropy(*alone)

    viewer.to(memory_format=torch.channels_last)
    fit("Training the cameras' network", viewer.train(), loss, shown, plan, checkpoint)


@torch.no_grad()
def summarise(
    viewer: Viewer,
    events: Events,
    chosen: Indices,
    rng: np.random.Generator | None = None,
    mirror: bool = False,
) -> Tensor:
    """`[chosen, viewpoints, classes + SHARED]`. With `rng` the images are augmented."""
    device, views, parts = viewer.eval().place.device, torch.arange(len(viewer.place)), []
    for part in torch.from_numpy(chosen).split(256 // len(views)):
        pixels = events.pixels(part.numpy(), views.expand(len(part), -1), rng, mirror)
        with torch.autocast("cpu", torch.bfloat16, enabled=halved(device)):
            parts.append(viewer(pixels.to(device), views.to(device)).cpu())
    return torch.cat(parts)
