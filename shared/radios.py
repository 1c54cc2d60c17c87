"""The constants and equations of the packet radios, for the sensor and the channel alike.

An SNR here is over the noise in the radio's own bandwidth, as a receiver would report it.
"""

import math
from functools import lru_cache

# A payload that needs several packets numbers them, and says how many there are.
PART_HEADER_BYTES, MOST_PARTS = 2, 255


def split(size: int, room: int) -> list[int]:
    """The bytes in each packet of a payload, where one has `room`. A size of 0 takes none."""
    if size <= room:
        return [size] if size else []
    whole, rest = divmod(size, room - PART_HEADER_BYTES)
    return [room] * whole + [rest + PART_HEADER_BYTES] * (rest > 0)


# LoRa, with LoRaWAN's class A in the EU868 band. Tables are by spreading factor.
LORA_LEAST_SNR_DB = {7: -7.5, 8: -10.0, 9: -12.5, 10: -15.0, 11: -17.5, 12: -20.0}
LORAWAN_ROOM_BYTES = {7: 222, 8: 222, 9: 115, 10: 51, 11: 51, 12: 51}
LORAWAN_HEADER_BYTES = 13
# A node listens for a preamble twice after each packet, the second time at the slowest rate.
WINDOW_DELAYS_S, WINDOW_SYMBOLS = (1.0, 2.0), 6
SECOND_WINDOW_S = WINDOW_SYMBOLS * 2**12 / 125e3


@lru_cache(maxsize=4096)
def lora_airtime_s(
    size: int,
    spreading_factor: int,
    bandwidth_hz: float = 125e3,
    coded_bits: int = 5,
    preamble_symbols: int = 8,
    crc: bool = True,
    implicit_header: bool = False,
    low_rate: bool | None = None,
) -> float:
    """Semtech's time on air for `size` bytes, headers included, at coding rate `4 / coded_bits`.

    The optimisation for a `low_rate` is by default on for symbols of over 16 ms.
    """
    symbol_s: float = 2**spreading_factor / bandwidth_hz
    low_rate = symbol_s > 0.016 if low_rate is None else low_rate
    bits = 8 * size - 4 * spreading_factor + 28 + 16 * crc - 20 * implicit_header
    blocks = max(math.ceil(bits / (4 * (spreading_factor - 2 * low_rate))), 0)
    return (preamble_symbols + 12.25 + blocks * coded_bits) * symbol_s


# IEEE 802.15.4 at 2.4 GHz, with short addresses.
OQPSK_SYMBOL_S = 16e-6
OQPSK_BYTE_S = 2 * OQPSK_SYMBOL_S
BACKOFF_S, SENSE_S, TURNAROUND_S, ACK_WAIT_S = (n * OQPSK_SYMBOL_S for n in (20, 8, 12, 54))
OQPSK_PREAMBLE_BYTES, MAC_HEADER_BYTES, MAC_ROOM_BYTES = 6, 11, 116
ACK_S = (OQPSK_PREAMBLE_BYTES + 5) * OQPSK_BYTE_S
_ERROR_TERMS = [((-1) ** k * math.comb(16, k) / 30, 20 * (1 / k - 1)) for k in range(2, 17)]


@lru_cache(maxsize=4096)
def oqpsk_bit_error_rate(sinr: float) -> float:
    """The standard's rate for a linear SINR (IEEE 802.15.4-2006, annex E)."""
    if sinr > 5:  # under 1e-21
        return 0.0
    return sum([weight * math.exp(slope * sinr) for weight, slope in _ERROR_TERMS])
