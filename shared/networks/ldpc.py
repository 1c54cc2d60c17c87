"""5G NR's LDPC code and QAM, from Sionna."""

from collections.abc import Iterator

import numpy as np
import torch

from shared.randomness import branch
from shared.signals import Symbols

# Importing Sionna reseeds torch's generator on every device.
with torch.random.fork_rng(range(torch.cuda.device_count()), device_type="cuda"):
    from sionna.phy.fec.ldpc import LDPC5GDecoder, LDPC5GEncoder
    from sionna.phy.mapping import Demapper, Mapper

# Most packets decode within the first count. The rest start again with the second.
ITERATIONS = (6, 25)


class Modem:
    def __init__(self, block_bits: int, coded_bits: int, bits_per_symbol: int) -> None:
        self._block_bits, self._coded_bits = block_bits, coded_bits
        self._encoder = LDPC5GEncoder(block_bits, coded_bits, bits_per_symbol, device="cpu")
        self._decoder = LDPC5GDecoder(self._encoder, device="cpu")
        self._mapper = Mapper("qam", bits_per_symbol, device="cpu")
        self._demapper = Demapper("app", "qam", bits_per_symbol, device="cpu")

    @torch.inference_mode()
    def send(self, packet: bytes) -> Symbols:
        """Code and map whole blocks."""
        bits = np.unpackbits(_scramble(np.frombuffer(packet, dtype=np.uint8)))
        coded = self._encoder(torch.from_numpy(bits).float().view(-1, self._block_bits))
        return np.asarray(self._mapper(coded).flatten(), dtype=np.complex64)

    def receive(self, symbols: Symbols, snr: float) -> Iterator[bytes]:
        """Guesses at the packet, with more effort each time. The caller's checksum judges them."""
        with torch.inference_mode():
            logits = self._demapper(
                torch.tensor(symbols), torch.tensor(1 / snr, dtype=torch.float32)
            )
        for iterations in ITERATIONS:
            with torch.inference_mode():
                bits = self._decoder(logits.view(-1, self._coded_bits), num_iter=iterations)
            yield _scramble(np.packbits(bits.numpy().astype(np.uint8))).tobytes()


def _scramble(octets: np.typing.NDArray[np.uint8]) -> np.typing.NDArray[np.uint8]:
    """Whiten the data, so that padding does not skew the symbols' power. It is its own inverse."""
    return octets ^ branch(0, np.arange(len(octets))).astype(np.uint8)
