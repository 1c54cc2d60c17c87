"""Choose a device, and rebuild a bundle's decoder on it."""

import torch
from torch.cuda import is_available

from shared.bundle import DECODER, Bundle
from shared.errors import InputError
from shared.networks.codec import Decoder
from shared.plugins import locate


def choose_device(name: str) -> torch.device:
    """`auto`, `cpu` or `cuda`."""
    present = name != "cpu" and is_available()
    if name == "cuda" and not present:
        raise InputError("device is 'cuda', but PyTorch finds no CUDA device. Use 'auto' or 'cpu'.")
    return torch.device("cuda" if present else "cpu")


def edge_device(name: str) -> str:
    """As `choose_device`. Kernels get one thread, since their number changes the rounding."""
    torch.set_num_threads(1)
    return str(choose_device(name))


def load_decoder(bundle: Bundle, device: torch.device | str) -> Decoder:
    """The bundle's decoder, ready to classify on `device`."""
    assert bundle.recipe.decoder, "this bundle's decoder is its `codebook`"
    weights = {name: torch.tensor(value) for name, value in bundle.tensors(DECODER).items()}
    try:
        decoder: Decoder = locate(bundle.recipe.decoder).shaped_like(weights)
        decoder.load_state_dict(weights)
    except (KeyError, RuntimeError) as error:
        raise InputError(f"{bundle.folder / DECODER} does not fit the manifest: {error}") from None
    return decoder.to(device).eval()
