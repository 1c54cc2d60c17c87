"""Physical layers: analog symbols, or the bytes of a packet radio."""

from abc import abstractmethod
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from shared import radios
from shared.config.schema.base import BY_KIND, Kind, Share, shorthand
from shared.config.schema.network import Aloha, Csma, Dedicated, MediumSpec, Tdma

# Milliamperes: for listening, and for sending at each power in dBm.
CHIPS = {
    "sx1261": (4.6, {14: 25.5}),
    "sx1262": (4.6, {14: 89.3, 22: 117.9}),
    "nrf52840": (4.6, {0: 4.8}),
    "cc2420": (18.8, {0: 17.4}),
}
_CHIP = "Gives the radio's currents. By default `hardware` does."


class _Phy(Kind):
    media: ClassVar[tuple[type[Kind], ...]]  # that it can use
    carries_bytes: ClassVar[bool] = False
    capture_db: ClassVar[float] = 3.0
    link_defaults: ClassVar[dict[str, float]] = {}  # in place of a link's own

    @property
    def noise_bandwidth_hz(self) -> float | None:
        """If the radio fixes it. It is then also its channel uses a second."""
        return None

    def chip_w(self, tx_power_dbm: float) -> tuple[float, float] | None:
        """What its chip draws to send and to listen, if it names one."""
        return None

    def turn_s(self, size: int) -> float:
        """The time of a camera's turn with `size` bytes, with room for the edge's part.

        On analog it only compares nodes, which are all alike.
        """
        return 1.0

    def limits(self) -> dict[str, str]:
        """For each status that a limit of the radio causes, a sentence that gives the limit."""
        return {}


class Analog(_Phy):
    """Complex symbols go on the air as they are."""

    home = "channel.phy.analog:Analog"
    media = (Dedicated, Tdma, Aloha)
    kind: Literal["analog"] = "analog"


class PacketPhy(_Phy):
    """A radio that carries bytes. Its `mode` is the setting that it adapts to its link, if any."""

    carries_bytes = True
    chip: str | None
    supply_v: float = Field(3.3, gt=0, le=100, description="At which `chip` draws its currents.")

    @property
    def most_on_air(self) -> float:
        """The share of the time for which a node may send."""
        return 1.0

    @abstractmethod
    def room_bytes(self, mode: int) -> int:
        """The most payload in one packet."""

    @abstractmethod
    def bit_rate_hz(self, mode: int) -> float:
        """Of the payload within a packet."""

    @abstractmethod
    def airtime_s(self, size: int, mode: int) -> float:
        """Of one packet with `size` bytes of payload."""

    @abstractmethod
    def aftermath_s(self, mode: int, medium: MediumSpec) -> tuple[float, float]:
        """For a packet that goes well: the edge's time on air, and the node's time listening."""

    def chip_w(self, tx_power_dbm: float) -> tuple[float, float] | None:
        if self.chip is None:
            return None
        listen_ma, send_ma = CHIPS[self.chip]
        if tx_power_dbm > max(send_ma):
            raise ValueError(
                f"the {self.chip}'s current is known up to {max(send_ma)} dBm, and "
                f"link.tx_power_dbm is {tx_power_dbm:g}. Lower that, or name no chip"
            )
        drawn_ma = float(np.interp(tx_power_dbm, list(send_ma), list(send_ma.values())))
        return 1e-3 * self.supply_v * drawn_ma, 1e-3 * self.supply_v * listen_ma

    def _size_limit(self, mode: int) -> str:
        most = radios.MOST_PARTS * (self.room_bytes(mode) - radios.PART_HEADER_BYTES)
        return f"a payload may fill {radios.MOST_PARTS} packets, which hold {most:,} bytes"


class Lora(PacketPhy):
    """LoRaWAN class A, unconfirmed, with the EU868 band's limits."""

    home = "channel.phy.lora:Lora"
    media, capture_db = (Dedicated, Aloha), 6.0
    link_defaults: ClassVar = {"frequency_hz": 868e6, "tx_power_dbm": 14.0}
    kind: Literal["lora"] = "lora"
    spreading_factor: Literal["adr", 7, 8, 9, 10, 11, 12] = Field(
        "adr", description="With `adr` a node starts at 12, and the gateway tells it what to use."
    )
    adr_margin_db: float = Field(
        10.0, ge=0, le=50, description="Of the best recent SNR, over what the factor needs."
    )
    bandwidth_hz: Literal[125_000, 250_000, 500_000] = Field(
        125_000, description="Of each channel, and of its noise."
    )
    coding_rate: Literal["4/5", "4/6", "4/7", "4/8"] = Field(
        "4/5", description="It changes only the time on air."
    )
    preamble_symbols: int = Field(8, ge=6, le=65_535, description="Before the sync word.")
    channels: int = Field(1, ge=1, le=96, description="Each packet takes one at random.")
    duty_cycle: Share = Field(
        0.01, gt=0, description="The share of the time for which a node may send."
    )
    chip: Literal["sx1261", "sx1262"] | None = Field(None, description=_CHIP)

    @property
    def noise_bandwidth_hz(self) -> float:
        return self.bandwidth_hz

    @property
    def most_on_air(self) -> float:
        return self.duty_cycle

    @property
    def first_mode(self) -> int:
        """The spreading factor that a node starts with."""
        return 12 if self.spreading_factor == "adr" else self.spreading_factor

    def turn_s(self, size: int) -> float:
        return self.airtime_s(size, self.first_mode) + self.airtime_s(0, self.first_mode, False)

    def room_bytes(self, mode: int) -> int:
        return radios.LORAWAN_ROOM_BYTES[mode]

    def bit_rate_hz(self, mode: int) -> float:
        return float(mode * self.bandwidth_hz / 2**mode * 4 / int(self.coding_rate[-1]))

    def airtime_s(self, size: int, mode: int, uplink: bool = True) -> float:
        """A downlink has no checksum, and here only commands, which need no port."""
        size += radios.LORAWAN_HEADER_BYTES - (not uplink)
        code = int(self.coding_rate[-1]), self.preamble_symbols
        return radios.lora_airtime_s(size, mode, self.bandwidth_hz, *code, uplink)

    def aftermath_s(self, mode: int, medium: MediumSpec) -> tuple[float, float]:
        return 0.0, radios.WINDOW_SYMBOLS * 2**mode / self.bandwidth_hz + radios.SECOND_WINDOW_S

    def limits(self) -> dict[str, str]:
        mode = self.first_mode
        duty = (
            f"a node may send for {100 * self.duty_cycle:g}% of the run, and waits "
            f"{radios.WINDOW_DELAYS_S[-1]:g} s for an answer after each packet. At spreading "
            f"factor {mode}, one byte takes {1e3 * self.airtime_s(1, mode):,.0f} ms"
        )
        return {
            "duty_cycle": duty,
            "too_long": f"{self._size_limit(mode)} at spreading factor {mode}",
        }


class Ieee802154(PacketPhy):
    """IEEE 802.15.4 at 2.4 GHz and 250 kbit/s, with short addresses and acknowledgements."""

    home = "channel.phy.ieee802154:Ieee802154"
    media = (Dedicated, Csma)
    kind: Literal["ieee802154"] = "ieee802154"
    retries: int = Field(3, ge=0, le=7, description="Of a packet that is not acknowledged.")
    chip: Literal["nrf52840", "cc2420"] | None = Field(None, description=_CHIP)

    @property
    def noise_bandwidth_hz(self) -> float:
        return 2e6

    def turn_s(self, size: int) -> float:
        return self.airtime_s(size, 0) + 10 * radios.BACKOFF_S + radios.ACK_WAIT_S

    def room_bytes(self, mode: int) -> int:
        return radios.MAC_ROOM_BYTES

    def bit_rate_hz(self, mode: int) -> float:
        return 8 / radios.OQPSK_BYTE_S

    def airtime_s(self, size: int, mode: int) -> float:
        return (radios.OQPSK_PREAMBLE_BYTES + radios.MAC_HEADER_BYTES + size) * radios.OQPSK_BYTE_S

    def aftermath_s(self, mode: int, medium: MediumSpec) -> tuple[float, float]:
        waits = [(n - 1) / 2 * radios.BACKOFF_S + radios.SENSE_S for n in medium.backoff_windows]
        return radios.ACK_S, sum(waits[:1]) + 2 * radios.TURNAROUND_S + radios.ACK_S

    def limits(self) -> dict[str, str]:
        return {"too_long": self._size_limit(0)}


PhySpec = Annotated[Analog | Lora | Ieee802154, BY_KIND, shorthand("analog")]
