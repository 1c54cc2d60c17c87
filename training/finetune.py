"""Fine-tune a backbone as a plain classifier, in a way that survives a kill."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from shared.progress import steps
from training.backbones import Backbone, freeze_slow_layers
from training.corpus import Corpus, evened

SAVE_EVERY_S = 20.0


@dataclass(frozen=True)
class Tuning:
    epochs: float
    learning_rate: float
    pretrained: bool
    mirror: bool
    seed: int
    batch: int = 64


def augment(pixels: Tensor, mirror: bool, rng: np.random.Generator) -> Tensor:
    """Shift each image by up to a sixteenth of its side, and mirror half of them if allowed."""
    count, size = pixels.shape[:2]
    shifts = rng.integers(-math.ceil(size / 16), math.ceil(size / 16) + 1, (2, count, 1))
    rows, columns = np.clip(np.arange(size) + shifts, 0, size - 1)
    if mirror:
        columns = np.where(rng.random((count, 1)) < 0.5, columns[:, ::-1], columns)
    return pixels[np.arange(count)[:, None, None], rows[:, :, None], columns[:, None, :]]


def finetune(
    backbone: Backbone, corpus: Corpus, tuning: Tuning, checkpoint: Path, device: torch.device
) -> None:
    """Tune `backbone` in place on `corpus.train`. A batch depends only on the seed and the step."""
    images = corpus.train[evened(corpus.labels[corpus.train])]
    pixels, labels = torch.from_numpy(corpus.pixels), torch.from_numpy(corpus.labels)
    frozen = freeze_slow_layers(backbone, pixels) if tuning.pretrained else []
    with torch.no_grad():
        head = nn.Linear(backbone.eval()(pixels[:1]).shape[1], len(corpus.classes))
    nn.init.zeros_(head.weight)
    model = nn.Sequential(backbone, head).train()
    model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    for layer in frozen:
        layer.eval()
    tuned = [p for p in model.parameters() if p.requires_grad]
    optimiser = torch.optim.AdamW(tuned, weight_decay=0.02, fused=True)

    batch = min(tuning.batch, max(8, len(images) // 16), len(images))
    per_epoch = len(images) // batch
    total = math.ceil(tuning.epochs * per_epoch)
    for step in resumed_steps("Tuning the backbone", total, checkpoint, model, optimiser):
        epoch, place = divmod(step, per_epoch)
        order = np.random.default_rng([tuning.seed, 0, epoch]).permutation(images)
        chosen = order[place * batch : (place + 1) * batch]
        rng = np.random.default_rng([tuning.seed, 1, step])
        warm_up, decay = min(1, (step + 1) / (0.04 * total)), 1 - step / total
        optimiser.param_groups[0]["lr"] = tuning.learning_rate * warm_up * decay
        with mixed_precision(model, device):
            features = backbone(augment(pixels[chosen], tuning.mirror, rng).to(device)).float()
        logits = head(features.mean((2, 3)) if features.ndim == 4 else features)
        loss = functional.cross_entropy(logits, labels[chosen].to(device), label_smoothing=0.1)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    backbone.eval()


def halved(device: torch.device) -> bool:
    """Whether this is a CPU with instructions for bfloat16, which trains twice as fast in it."""
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def mixed_precision(model: nn.Module, device: torch.device) -> Iterator[None]:
    """Run `model` in bfloat16 if `halved`, but for its strided depthwise convolutions.

    Their gradient is fifty times slower in bfloat16, and would take half of a MobileNet's step.
    """

    def in_full(layer: nn.Conv2d, maps: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return type(layer).forward(layer, maps.float()).to(maps.dtype)

    convolutions = (m for m in model.modules() if isinstance(m, nn.Conv2d))
    spared = [m for m in convolutions if m.groups > 1 and m.stride != (1, 1)]
    for layer in spared:
        vars(layer)["forward"] = partial(in_full, layer)
    try:
        with torch.autocast("cpu", torch.bfloat16, enabled=halved(device)):
            yield
    finally:
        for layer in spared:
            del layer.forward


def resumed_steps(
    title: str, total: int, checkpoint: Path, model: nn.Module, optimiser: torch.optim.Optimizer
) -> Iterator[int]:
    """The steps still to take after `checkpoint`, which is saved now and then, and at the end."""
    saved_at = time.monotonic()
    for step in steps(title, total, restore(checkpoint, model, optimiser)):
        yield step
        if step + 1 == total or time.monotonic() - saved_at > SAVE_EVERY_S:
            save(checkpoint, model, optimiser, step + 1)
            saved_at = time.monotonic()


def save(path: Path, model: nn.Module, optimiser: torch.optim.Optimizer, step: int) -> None:
    """Write weights, optimiser state and step, so that a kill leaves the old file or the new."""
    tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": value for name, value in state.items()}
    tensors["step"] = torch.tensor(step)
    unfinished = path.with_suffix(".partial")
    save_file({name: value.cpu().contiguous() for name, value in tensors.items()}, unfinished)
    unfinished.replace(path)


def restore(path: Path, model: nn.Module, optimiser: torch.optim.Optimizer) -> int:
    """Load what `save` wrote, if anything, and return the step to go on from."""
    if not path.exists():
        return 0
    tensors = load_file(path)
    model.load_state_dict({name: tensors[f"model/{name}"] for name in model.state_dict()})
    parameters = [p for group in optimiser.param_groups for p in group["params"]]
    state: dict[int, dict[str, Tensor]] = {}
    for key, value in tensors.items():
        if key.startswith("optimiser/"):
            _, index, name = key.split("/")
            # A fused optimiser needs its state laid out in memory like the parameter.
            laid_out = (
                torch.empty_like(parameters[int(index)]).copy_(value) if value.ndim else value
            )
            state.setdefault(int(index), {})[name] = laid_out
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
    return int(tensors["step"])
