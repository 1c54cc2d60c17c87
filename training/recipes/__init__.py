"""The ways to turn images into a bundle. Each subclasses `Recipe`, and is named in `RECIPES`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar

from safetensors.numpy import save

from shared.arguments import between
from shared.bundle import Table
from training.work import Work

if TYPE_CHECKING:  # `training.train --help` must not wait for torch or SciPy
    from torch import nn

    from training.corpus import Corpus, Indices

# What `--recipe` takes, and the class that each name stands for. The first is the default.
RECIPES = {
    "compact": "training.recipes.compact:Compact",
    "paper": "training.recipes.paper:Paper",
    "split": "training.recipes.split.recipe:Split",
    "fusion": "training.recipes.fusion.recipe:Fusion",
}


def option(
    default: Any, help: str, claimed: bool = True, stored: bool = True, **parsing: Any
) -> Any:
    """A recipe's field that is also an option of `training.train`. `parsing` goes to argparse.

    Unfinished work resumes only if the `claimed` ones are unchanged. The `stored` ones go into the
    manifest.
    """
    metadata = {"parsing": parsing | {"help": help}, "claimed": claimed, "stored": stored}
    return field(default=default, metadata=metadata)


@dataclass
class Product:
    """What a recipe makes. The pipeline adds the manifest, and the hashes of the images used.

    `corpus` has the pixels at the size that the model takes. `guesses` are the classes given, with
    no channel, to the images `held`, which index the corpus, by a model that had not seen them.
    They are None if the task has no classes. `facts` go into the manifest, over the options.
    """

    corpus: Corpus
    files: dict[str, bytes]
    table: Table
    lengths: list[int]
    backbone_macs: int
    codec_macs: int
    held: Indices
    guesses: Indices | None
    facts: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Recipe(ABC):
    """A way to train, with its settings as fields. `kind` is its name in a bundle's manifest."""

    kind: ClassVar[str]
    example: ClassVar[str] = "fading_walk.yaml"  # a scenario that can run its bundles
    seed: int = option(0, "for the split and the training", type=between(int, 0, 2**32))
    device: str = option("auto", "where to train", False, False, choices=("auto", "cpu", "cuda"))

    @property
    @abstractmethod
    def max_size(self) -> int:
        """The most pixels a side at which `build` wants the images."""

    def read(self, data: str) -> Corpus:
        """The images to learn from, and their parts."""
        from training.corpus import read_corpus

        return read_corpus(data, self.max_size, self.seed)

    @abstractmethod
    def build(self, corpus: Corpus, work: Work) -> Product:
        """Train and calibrate. What is slow keeps its state at a `work.path`, to survive a kill."""

    def options(self, which: str) -> dict[str, Any]:
        """The values of the `claimed` or of the `stored` options."""
        names = (entry.name for entry in fields(self) if entry.metadata.get(which))
        return {"recipe": self.kind} | {name: getattr(self, name) for name in names}


def serialise(network: nn.Module) -> bytes:
    """A network's weights, as the content of a .safetensors file."""
    return save({name: value.cpu().numpy() for name, value in network.state_dict().items()})
