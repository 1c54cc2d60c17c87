"""Choose a device, and rebuild a bundle's decoder on it."""

import torch

from shared.bundle import DECODER, Bundle
from shared.errors import InputError
from shared.networks.codec import Decoder
from shared.networks.compact import CompactDecoder
from shared.networks.paper import PaperDecoder


def choose_device(name: str) -> torch.device:
    """`auto`, `cpu` or `cuda`."""
    present = name != "cpu" and torch.cuda.is_available()
    if name == "cuda" and not present:
        raise InputError("device is 'cuda', but PyTorch finds no CUDA device. Use 'auto' or 'cpu'.")
    return torch.device("cuda" if present else "cpu")


def load_decoder(bundle: Bundle, device: torch.device) -> Decoder:
    weights = {name: torch.tensor(value) for name, value in bundle.tensors(DECODER).items()}
    decoder: Decoder
    try:
        if bundle.manifest.recipe == "paper":
            decoder = PaperDecoder(
                weights["weight"].shape[1], len(bundle.classes), int(weights["area"])
            )
        else:
            decoder = CompactDecoder(len(bundle.classes))
        decoder.load_state_dict(weights)
    except (KeyError, RuntimeError) as error:
        raise InputError(f"{bundle.folder / DECODER} does not fit the manifest: {error}") from None
    return decoder.to(device).eval()
