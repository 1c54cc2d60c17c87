"""Ordered codes: those whose length a policy may choose, frame by frame."""

from abc import ABC, abstractmethod
from functools import cache

import numpy as np

from shared.inference import SensorModel
from shared.schemes.label import LabelCode
from shared.signals import LENGTHS, Floats, Symbols


class Code(ABC):
    lengths: list[int]
    macs: int

    @abstractmethod
    def table(self, pilots: int) -> Floats:
        """Accuracy as `[SNR_GRID_DB, lengths]`, with the gain estimated from `pilots`, or known."""

    @abstractmethod
    def encode(self, features: Floats, snr_db: Floats) -> tuple[np.ndarray, Floats]:
        """For each frame, what `cut` needs, and that image's own table for a known gain."""

    @abstractmethod
    def cut(self, encoded: np.ndarray, length: int) -> Symbols:
        """One frame's symbols at one of the lengths."""


class LearnedCode(Code):
    """The semantic encoder with SNR attention, Pre-Net, and the prefix mask."""

    def __init__(self, model: SensorModel) -> None:
        manifest = model.bundle.manifest
        self._model = model
        self.lengths, self.macs = manifest.lengths, manifest.backbone_macs + manifest.codec_macs

    def table(self, pilots: int) -> Floats:
        return self._model.bundle.table.with_pilots(pilots)

    def encode(self, features: Floats, snr_db: Floats) -> tuple[np.ndarray, Floats]:
        return self._model.encode(features, snr_db)

    def cut(self, encoded: np.ndarray, length: int) -> Symbols:
        return encoded[:length]


class ClassifyHere(Code):
    """The clean classifier's label. Its confidence stands in for Pre-Net."""

    def __init__(self, model: SensorModel, nested: bool) -> None:
        self._model, self._code = model, LabelCode(len(model.bundle.classes), nested)
        self._arrival = cache(self._code.arrival_table)
        self.lengths, self.macs = LENGTHS, model.bundle.manifest.backbone_macs

    def table(self, pilots: int) -> Floats:
        return self._code.accuracy(self._arrival(pilots), self._model.bundle.table.clean_accuracy)

    def encode(self, features: Floats, snr_db: Floats) -> tuple[np.ndarray, Floats]:
        chances = np.array([self._model.classify(image) for image in features])
        tables = [
            self._code.accuracy(self._arrival(0), confidence) for confidence in chances.max(1)
        ]
        return chances.argmax(1), np.array(tables)

    def cut(self, encoded: np.ndarray, length: int) -> Symbols:
        return np.asarray(self._code.codewords(length)[encoded])
