"""A model bundle: a folder of data files, each vouched for by a checksum in its manifest."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, TypeAdapter, ValidationError, model_validator
from safetensors import SafetensorError
from safetensors.numpy import load

from shared.codebook import Codebook
from shared.errors import InputError, suggest
from shared.label_code import LabelCode, fresh_label_code
from shared.recipes import FORMAT_1_RECIPES, RECIPES
from shared.shipped import ASSETS
from shared.signals import SNR_GRID_DB, Floats
from shared.statistics import Z_95

if TYPE_CHECKING:
    from shared.config.schema.methods import PolicySpec

FORMAT_VERSION = 2
MODELS = ASSETS / "models"
MANIFEST = "manifest.json"
BACKBONE, CODEC = "backbone.onnx", "codec.onnx"
DECODER, HEAD, SEEN = "decoder.safetensors", "head.safetensors", "seen.safetensors"
TABLE, LABEL = "accuracy.json", "label.safetensors"
# A model that both classifies and rebuilds has a second table. A table holds PSNR in this unit.
PSNR_TABLE, PSNR_UNIT_DB = "psnr.json", 60.0
MAX_FILE_BYTES = 2**31
# A folder that `training.quantise` adds to a finished bundle, and its list of graphs.
INT8, INT8_GRAPHS = "int8", "int8/graphs.json"
MAX_SYMBOLS = 2**18
# Headroom is the accuracy that the decoder thinks more symbols could add.
HEADROOM_KNOTS = (0.0, 0.003, 0.02, 0.05, 0.1, 0.2, 0.4, 1.0)

Page = list[list[Annotated[float, Field(ge=0, le=1)]]]


class Manifest(BaseModel):
    format_version: Literal[1, 2] = 1
    name: str
    recipe: str
    classes: list[str]  # none, if the model only rebuilds pictures
    image_size: int = Field(ge=1, le=4096)
    image_channels: Literal[1, 3]
    lengths: list[Annotated[int, Field(ge=1, le=MAX_SYMBOLS)]] = Field(min_length=1, max_length=256)
    backbone_macs: int = Field(ge=0)
    codec_macs: int = Field(ge=0)
    run_data: str
    training: dict[str, Any]
    checksums: dict[str, str]


class Table(BaseModel):
    """Accuracy on the held-out images, as `[SNR_GRID_DB, lengths]`.

    `accuracy[0]` is for a known length, and a known gain if the code needs one. Such a code also
    has `accuracy[n]`, for a gain estimated from `n` pilots. One that does not has `blind`, for a
    length that the edge is not told. A bundle of format 1 has `overconfidence`: how far its
    decoder's confidence exceeds its accuracy, as `[SNR_GRID_DB, HEADROOM_KNOTS]`.

    A table with `grey`, the score of a plain grey picture, holds PSNR over `PSNR_UNIT_DB` in place
    of accuracy. `spread` is the standard deviation of that from image to image.
    """

    images: int = Field(ge=1)
    clean_accuracy: float
    snr_db: list[float]
    accuracy: dict[int, Page]
    blind: Page = []
    overconfidence: list[list[float]] = []
    grey: float | None = None
    spread: float = 0.0

    @property
    def in_db(self) -> bool:
        """Whether it holds PSNR."""
        return self.grey is not None

    @model_validator(mode="after")
    def _check_grid(self) -> Self:
        if self.snr_db != SNR_GRID_DB.tolist() or 0 not in self.accuracy:
            raise ValueError("the table must hold a known gain, at each dB from -25 to 25")
        return self

    def with_pilots(self, pilots: int) -> Floats:
        """The table for the most pilots that were measured and do not exceed `pilots`."""
        return np.array(self.accuracy[max(n for n in self.accuracy if n <= pilots)])


class Int8Graph(BaseModel):
    """A sensor's graph as a board runs it. One that stays in floating point has no checksums."""

    ram_bytes: int = Field(ge=0)
    checksum: str | None = None
    source_checksum: str | None = None


INT8_LIST = TypeAdapter(dict[str, Int8Graph], config={"defer_build": True})


def shipped_models() -> list[str]:
    return sorted(path.parent.name for path in MODELS.glob(f"*/{MANIFEST}"))


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class Bundle:
    """An opened bundle. `model` is a shipped model's name or a folder.

    With `int8`, `read` gives the sensor's int8 graphs in place of its others, if it has them.
    """

    def __init__(self, model: str, int8: bool = False) -> None:
        self.folder = MODELS / model if model in shipped_models() else Path(model)
        if not self.folder.is_dir():
            hint = suggest(self.folder.name, shipped_models())
            raise InputError(f"'{model}' is not a folder or a shipped model. {hint}")
        content = self._read_unchecked(MANIFEST)
        try:
            self.manifest = Manifest.model_validate_json(content)
        except ValidationError as error:
            first = error.errors()[0]
            if first["loc"] == ("format_version",):
                raise InputError(
                    f"{self.folder} has bundle format {first['input']}, and this release reads "
                    f"formats up to {FORMAT_VERSION}. Upgrade the simulator."
                ) from None
            raise self._damaged(
                MANIFEST, f"{'.'.join(map(str, first['loc']))} {first['msg']}"
            ) from None
        recipes = FORMAT_1_RECIPES if self.manifest.format_version == 1 else RECIPES
        if (recipe := recipes.get(self.manifest.recipe)) is None:
            raise InputError(
                f"{self.folder} has the recipe '{self.manifest.recipe}', which this release does "
                "not know. Upgrade the simulator."
            )
        self.recipe = recipe
        self._sizes: dict[str, int] = {}
        listed = (
            self._read_unchecked(INT8_GRAPHS) if int8 and (self.folder / INT8).exists() else b""
        )
        try:
            self.int8 = INT8_LIST.validate_json(listed) if listed else {}
        except ValidationError as error:
            raise self._damaged(INT8_GRAPHS, error.errors()[0]["msg"]) from None
        # These two hold every file's checksum, so their own covers the bundle.
        self.fingerprint = checksum(self.manifest.model_dump_json().encode() + listed)[:16]
        self.classes, self.lengths = self.manifest.classes, self.manifest.lengths
        self.full_length = self.lengths[-1]

    def _damaged(self, name: str, why: str) -> InputError:
        return InputError(f"{self.folder / name} is damaged: {why}. Copy or train the model again.")

    def _read_unchecked(self, name: str) -> bytes:
        path = self.folder / name
        if not path.is_file():
            raise InputError(f"{self.folder} is not a whole model bundle: it has no {name}.")
        if not path.resolve().is_relative_to(self.folder.resolve()):
            raise InputError(f"{path} is a link that leaves the bundle. Copy the file in instead.")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes.")
        return path.read_bytes()

    def _locate(self, name: str) -> tuple[str, str | None]:
        """The file that stands for `name`, and its checksum."""
        listed, graph = self.manifest.checksums.get(name), self.int8.get(name)
        if not graph or not graph.checksum:
            return name, listed
        if graph.source_checksum != listed:
            raise InputError(
                f"{self.folder / INT8} was made from another model. Remove it, and run "
                "python -m training.quantise again."
            )
        return f"{INT8}/{name}", graph.checksum

    def read(self, name: str) -> bytes:
        name, expected = self._locate(name)
        content = self._read_unchecked(name)
        if checksum(content) != expected:
            raise self._damaged(name, "its checksum differs from the manifest's")
        return content

    def size(self, name: str) -> int:
        """The bytes that `read` would give."""
        if name not in self._sizes:
            self._sizes[name] = len(self.read(name))
        return self._sizes[name]

    def as_trained(self) -> "Bundle":
        """Without int8 graphs, as the edge runs it."""
        return Bundle(str(self.folder)) if self.int8 else self

    def verify(self) -> None:
        for name in {*self.manifest.checksums, SEEN, TABLE}:
            self.read(name)

    def tensors(self, name: str) -> dict[str, NDArray[Any]]:
        try:
            return load(self.read(name))
        except SafetensorError as error:
            raise self._damaged(name, str(error)) from None

    @cached_property
    def codebook(self) -> Codebook:
        """The decoder of a code that needs no pilots."""
        try:
            return Codebook.from_tensors(self.tensors(DECODER), self.lengths, len(self.classes))
        except (KeyError, ValueError) as error:
            raise self._damaged(DECODER, f"it does not fit the manifest ({error})") from None

    @cached_property
    def label_code(self) -> LabelCode:
        """The code of the `label` scheme."""
        if LABEL in self.manifest.checksums:
            return LabelCode(len(self.classes), self.tensors(LABEL))
        return fresh_label_code(len(self.classes))

    @property
    def viewpoints(self) -> list[str]:
        """The names of those that it fuses, if it is such a model."""
        return list(self.manifest.training.get("viewing", {}).get("names", ()))

    @property
    def class_shares(self) -> Floats:
        """`[classes]`: the prior that training gave the classifier. It is even if not recorded."""
        shares = np.array(self.manifest.training.get("class_shares") or [1.0] * len(self.classes))
        return np.asarray(shares / shares.sum())

    @cached_property
    def tables(self) -> list[Table]:
        """Of accuracy, or of PSNR, or both in that order."""
        names = [TABLE, *{PSNR_TABLE}.intersection(self.manifest.checksums)]
        return list(map(self._read_table, names))

    @property
    def table(self) -> Table:
        return self.tables[0]

    def table_for(self, policy: "PolicySpec") -> Table:
        """The table in the unit of this policy's target, if there is one.

        Its `images` is how many independent ones the calibration is worth: related ones tell less.
        """
        table = self.tables[-1] if policy.target_psnr_db else self.table
        held = self.manifest.training.get("held_out", {})
        if "accuracy_interval" not in held or held["groups"] == held["images"]:
            return table
        (low, high), accuracy = held["accuracy_interval"], held["accuracy"]
        trials = accuracy * (1 - accuracy) * (2 * Z_95 / (high - low)) ** 2
        return table.model_copy(
            update={"images": int(min(max(trials, held["groups"]), table.images))}
        )

    def _read_table(self, name: str) -> Table:
        try:
            table = Table.model_validate_json(self.read(name))
        except ValidationError as error:
            raise self._damaged(name, error.errors()[0]["msg"]) from None
        pages = [(page, len(self.lengths)) for page in table.accuracy.values()]
        if table.blind or not (self.recipe.decoder or self.recipe.trial):
            pages.append((table.blind, len(self.lengths)))
        if self.manifest.format_version == 1:
            pages.append((table.overconfidence, len(HEADROOM_KNOTS)))
        for page, width in pages:
            if [len(row) for row in page] != [width] * len(SNR_GRID_DB):
                raise self._damaged(name, "its shape does not fit the manifest's lengths")
        return table
