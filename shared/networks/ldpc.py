"""5G NR's LDPC code and QAM, from Sionna, and a sum-product decoder that stops when it is done."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse

from shared.coding import Code
from shared.signals import Floats, Symbols

# Importing Sionna reseeds torch's generator on every device.
with torch.random.fork_rng(range(torch.cuda.device_count()), device_type="cuda"):
    from sionna.phy.fec.ldpc import LDPC5GDecoder, LDPC5GEncoder, LDPCBPDecoder
    from sionna.phy.mapping import Demapper, Mapper

ITERATIONS = 25
Bits = NDArray[np.uint8]


def propagate_beliefs(checks: Any, llrs: Floats) -> Bits:
    """Flooding sum-product decoding. `llrs` are `log(P(0) / P(1))`, as `[bits, blocks]`.

    It decides as Sionna's decoder does, many times faster. `checks` is a sparse CSR matrix.
    """
    degrees = np.diff(checks.indptr)
    groups = [checks[degrees == d].indices.reshape(-1, d).T for d in np.unique(degrees)]
    bit_of = np.concatenate(groups, axis=None)
    gather = sparse.eye_array(len(llrs), format="csc", dtype=np.float32)[:, bit_of].tocsr()
    cuts = np.cumsum([group.size for group in groups])[:-1]
    decided, left = np.zeros(llrs.shape, np.uint8), np.arange(llrs.shape[1])
    beliefs = llrs = np.ascontiguousarray(llrs / 2, np.float32)  # all messages are half LLRs
    messages = np.zeros((len(bit_of), len(left)), np.float32)
    for _ in range(ITERATIONS):
        messages = np.tanh(beliefs[bit_of] - messages)
        messages[messages == 0] = 1e-9
        for part, group in zip(np.split(messages, cuts), groups, strict=True):
            each = part.reshape(*group.shape, -1)
            np.divide(each.prod(0) * np.float32(1 - 1e-6), each, out=each)
        messages = np.log((1 + messages) / (1 - messages)) / 2
        beliefs = llrs + gather @ messages
        decided[:, left] = bits = beliefs < 0
        if not (wrong := (checks @ bits.view(np.uint8) & 1).any(0)).any():
            break
        if not wrong.all():
            left = left[wrong]
            llrs, beliefs, messages = (a.compress(wrong, 1) for a in (llrs, beliefs, messages))
    return decided


class _Quick(LDPCBPDecoder):  # type: ignore[misc]
    def call(self, logits: torch.Tensor, **_: object) -> torch.Tensor:
        checks = sparse.csr_array(self.pcm, dtype=np.uint8)
        return torch.from_numpy(propagate_beliefs(checks, -logits.numpy().T).T)


class _Decoder(LDPC5GDecoder, _Quick):  # type: ignore[misc]
    """Sionna undoes the rate matching, and hands over to `_Quick`."""


class Modem:
    """One code at one size of block. Bits are `[blocks, bits]`, and symbols `[blocks, symbols]`."""

    def __init__(self, code: Code, block_bytes: int) -> None:
        width = code.bits_per_symbol
        coded_bits = code.block_symbols(block_bytes) * width
        self.encoder = LDPC5GEncoder(8 * block_bytes, coded_bits, width, device="cpu")
        self._decoder = _Decoder(self.encoder, device="cpu")
        self.checks = self._decoder.pcm
        self._mapper = Mapper("qam", width, device="cpu")
        self._demapper = Demapper("app", "pam", width // 2, device="cpu")

    @torch.inference_mode()
    def send(self, bits: Bits) -> Symbols:
        """Code and map."""
        return np.asarray(self._mapper(self.encoder(torch.tensor(bits).float())), np.complex64)

    @torch.inference_mode()
    def demap(self, symbols: Symbols, snr: Floats) -> torch.Tensor:
        """Logits of the coded bits, an axis at a time. The linear `snr` is `[blocks, 1]`."""
        axes = torch.view_as_real(torch.tensor(symbols * 2**0.5, dtype=torch.complex64))
        noise = torch.tensor(2 / snr, dtype=torch.float32)
        logits = [self._demapper(axis + 0j, noise) for axis in axes.unbind(-1)]
        return torch.stack(logits, -1).flatten(1)

    @torch.inference_mode()
    def decode(self, logits: torch.Tensor) -> Bits:
        """The decoder's best guess, from what `demap` gives."""
        return np.asarray(self._decoder(logits), np.uint8)

    def receive(self, symbols: Symbols, snr: Floats) -> Bits:
        """Demap and decode."""
        return self.decode(self.demap(symbols, snr))


modem = lru_cache(maxsize=64)(Modem)
