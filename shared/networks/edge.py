"""The edge's networks of a `split` model, on NumPy arrays and wherever their weights are."""

import copy
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from shared.bundle import DECODER, Bundle
from shared.errors import InputError
from shared.images import Pixels
from shared.machine import side_by_side
from shared.memo import Memo, digest
from shared.networks.classifiers import EdgeClassifier
from shared.networks.split import PictureDecoder, to_pixels, to_unit
from shared.signals import Floats
from shared.split.calibration import EDGE

# Kernels round differently for each shape, so every batch is padded to this many pictures.
BATCHES = {"cpu": 8, "cuda": 64}
# The runs of a study meet the same noise, and so send many of the same pictures.
KEPT_BYTES = 2**24


class EdgeNetworks:
    """A picture's result does not depend on the others in its batch."""

    def __init__(self, decoder: nn.Module, classifier: nn.Module, device: torch.device) -> None:
        self._device, self._batch = device, BATCHES[device.type]
        self.logits: Memo[bytes, Floats] = Memo(KEPT_BYTES)
        self._decoder, self._classifier = _placed(decoder, device), _placed(classifier, device)

    def with_decoder(self, decoder: nn.Module) -> "EdgeNetworks":
        """The same classifier, behind another picture code."""
        other = copy.copy(self)
        other._decoder = _placed(decoder, self._device)
        vars(other).pop("singly", None)
        return other

    @cached_property
    def singly(self) -> "EdgeNetworks":
        """The same in batches of one, for pictures that the clock waits for one by one."""
        other = copy.copy(self)
        other._batch, other.logits = 1, Memo(KEPT_BYTES)
        return other

    def rebuild(self, maps: Floats, snr: Floats) -> Pixels:
        """From what the decoder takes to uint8 `[frames, size, size, channels]`."""

        def paint(maps: Tensor, snr: Tensor) -> Tensor:
            laid_out = maps.contiguous(memory_format=torch.channels_last)
            return to_pixels(self._decoder(laid_out, snr))

        return self._batched(paint, maps, snr)

    def classify(self, pictures: Pixels) -> Floats:
        """Logits `[frames, classes]`."""

        def judge(rows: list[int]) -> Floats:
            return self._batched(lambda pixels: self._classifier(to_unit(pixels)), pictures[rows])

        return np.array(self.logits.each(list(map(digest, pictures)), judge))

    # By default cuDNN rounds to 10 bits, and may sum in an order that changes from run to run.
    @torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
    def _batched(self, network: Callable[..., Tensor], *inputs: NDArray[Any]) -> NDArray[Any]:
        count, size = len(inputs[0]), self._batch
        batches = np.minimum(np.arange(count + -count % size), count - 1).reshape(-1, size)

        @torch.inference_mode()
        def run(rows: NDArray[np.int64]) -> Tensor:
            return network(*(torch.from_numpy(part[rows]).to(self._device) for part in inputs))

        # Each batch has one thread to itself, so the number of cores changes no result.
        alone = self._device.type == "cpu" and torch.get_num_threads() == 1 and self._batch > 1
        outputs = side_by_side(run, list(batches)) if alone else list(map(run, batches))
        return torch.cat(outputs)[:count].cpu().numpy()


def _placed(network: nn.Module, device: torch.device) -> nn.Module:
    """A copy that is ready to infer. On a CPU, oneDNN does its linear layers in 2/3 of the time."""
    network = copy.deepcopy(network).eval().requires_grad_(False)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if device.type == "cpu" and torch.backends.mkldnn.is_available():
        for layer in network.modules():
            if type(layer) is nn.Linear and layer.bias is not None:
                weights = (each.to_mkldnn() for each in (layer.weight, layer.bias))
                layer.forward = partial(_linear, *weights)  # type: ignore[method-assign]
    return network


def _linear(weight: Tensor, bias: Tensor, inputs: Tensor) -> Tensor:
    return nn.functional.linear(inputs.to_mkldnn(), weight, bias).to_dense()


_loaded: dict[tuple[str, str], EdgeNetworks] = {}


def load_networks(bundle: Bundle, device: str) -> EdgeNetworks:
    """A bundle's networks. The last are kept, since all nodes and a study's runs share them."""
    if (key := (bundle.fingerprint, device)) not in _loaded:
        manifest, (name, resolution) = bundle.manifest, _architecture(bundle)
        classifier = EdgeClassifier(name, resolution, manifest.image_channels, len(bundle.classes))
        load_weights(classifier, bundle, EDGE)
        _loaded.clear()
        _loaded[key] = EdgeNetworks(load_decoder(bundle, DECODER), classifier, torch.device(device))
    return _loaded[key]


def load_weights(network: nn.Module, bundle: Bundle, file: str) -> nn.Module:
    """Fill `network` from one of a bundle's files, and return it."""
    try:
        network.load_state_dict({k: torch.tensor(v) for k, v in bundle.tensors(file).items()})
    except RuntimeError as error:
        raise InputError(f"{bundle.folder / file} does not fit the manifest: {error}") from None
    return network


def load_decoder(bundle: Bundle, file: str) -> nn.Module:
    """The edge's half of one of a bundle's analog picture codes."""
    manifest, looks = bundle.manifest, len(bundle.tensors(file).get("scene.looks", ()))
    decoder = PictureDecoder(manifest.image_size, manifest.image_channels, looks)
    return load_weights(decoder, bundle, file)


def _architecture(bundle: Bundle) -> tuple[str, int]:
    facts = bundle.manifest.training
    match facts:
        case {"backbone": str(name), "resolution": int(resolution)} if 0 < resolution <= 1024:
            return name, resolution
    raise InputError(
        f"{bundle.folder}: its manifest names no backbone and resolution for the edge."
    )
