"""The sensor's graphs on ONNX Runtime, arranged so that a frame's result never varies."""

import contextlib
import ctypes
import os
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shared.bundle import BACKBONE, CODEC, HEAD, Bundle
from shared.errors import InputError
from shared.images import Pixels
from shared.plugins import locate
from shared.signals import Floats, Symbols

# ONNX Runtime reads this on import, and otherwise reports usage to its maker.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


class Graph:
    """An ONNX graph on one thread. `folder` is the only place where it may look for weights."""

    def __init__(self, content: bytes, folder: os.PathLike[str]) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", os.fspath(folder)
        )
        # An int8 graph runs as written, since fused 8-bit kernels saturate on some x86 processors.
        options.add_session_config_entry("session.disable_quant_qdq", "1")
        try:
            self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise InputError(f"{folder}: ONNX Runtime cannot load this model: {error}") from None
        # Optimising a graph frees twice its size, which glibc would otherwise keep.
        with contextlib.suppress(AttributeError):
            ctypes.pythonapi.malloc_trim(0)
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        self.batch: int = self._session.get_inputs()[0].shape[0]  # the frames of one call

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        outputs: list[NDArray[Any]] = self._session.run(
            None, dict(zip(self._inputs, inputs, strict=True))
        )
        return outputs

    def padded(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        """On any number of frames. Kernels round differently for each shape, so all have one."""
        count = len(inputs[0])
        rows = np.minimum(np.arange(count + -count % self.batch), count - 1).reshape(-1, self.batch)
        parts = [self(*(values[own] for values in inputs)) for own in rows]
        return [np.concatenate(part)[:count] for part in zip(*parts, strict=True)]


def pool(features: Floats) -> Floats:
    """Average feature maps `[frames, channels, ...]` to `[frames, channels]`."""
    return np.asarray(features.reshape(*features.shape[:2], -1).mean(2))


class SensorModel:
    """The parts of a bundle that a sensor runs."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle

    @property
    def classifier_files(self) -> tuple[str, ...]:
        """Those that `features` and `classify` need."""
        return BACKBONE, HEAD

    @cached_property
    def backbone(self) -> Graph:
        return Graph(self.bundle.read(BACKBONE), self.bundle.folder)

    @cached_property
    def codec(self) -> Graph:
        return Graph(self.bundle.read(CODEC), self.bundle.folder)

    def features(self, pixels: Pixels) -> Floats:
        """The backbone's output for one prepared image."""
        return np.asarray(self.backbone(pixels[None])[0][0])

    def encode(self, features: Floats, snr_db: Floats) -> tuple[Symbols, Floats]:
        """Full-length codes `[frames, symbols]`, and Pre-Net's `[frames, SNR grid, lengths]`."""
        codes, chances = self.codec.padded(features, np.asarray(snr_db, dtype=np.float32))
        return codes.view(np.complex64)[..., 0], chances

    @cached_property
    def _head(self) -> dict[str, NDArray[Any]]:
        return self.bundle.tensors(HEAD)

    def classify(self, features: Floats) -> Floats:
        """The clean classifier's class probabilities for one image's features."""
        logits = self._head["weight"] @ pool(features[None])[0] + self._head["bias"]
        odds = np.exp(logits - logits.max())
        return np.asarray(odds / odds.sum())


def open_model(bundle: Bundle) -> SensorModel:
    """The kind of model that the bundle's recipe makes."""
    model: SensorModel = locate(bundle.recipe.model)(bundle)
    return model
