"""A node's processor, camera and battery: three generic profiles, and named boards."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from shared.config.schema.base import BY_KIND, Seconds, Section, Share, shorthand

KIB, MIB = 2**10, 2**20
YEAR_S = 365.25 * 86_400

MacRate = Annotated[float, Field(gt=0, description="Multiply-accumulate operations a second.")]
ComputePower = Annotated[float, Field(ge=0, description="While computing.")]
IdlePower = Annotated[float, Field(ge=0, description="At all times.")]
CaptureEnergy = Annotated[float, Field(ge=0, description="To take one image.")]
Precision = Annotated[
    Literal["float", "int8"],
    Field(description="Of the model's graphs. If one node has `int8`, all run those graphs."),
]
Flash = Annotated[int | None, Field(ge=0, description="For the model. `null` is no limit.")]
Ram = Annotated[int | None, Field(ge=0, description="For its tensors. It needs `int8`.")]


class _Hardware(Section):
    capture_j: CaptureEnergy = 1e-4
    radio_w: float = Field(
        0.015, ge=0, description="The radio's circuits, waking, listening or sending."
    )
    amplifier_efficiency: float = Field(0.25, gt=0, le=1, description="Radiated over drawn power.")
    wake_s: Seconds = Field(0.0005, description="To start the radio, once a frame.")
    beacon_s: Seconds = Field(0.0002, description="Listening for each beacon.")
    precision: Precision = "float"
    flash_bytes: Flash = None
    ram_bytes: Ram = None

    @model_validator(mode="after")
    def _check_ram(self) -> Self:
        if self.ram_bytes is not None and self.precision != "int8":
            raise ValueError(
                "peak RAM is known only for int8 graphs. Give precision: int8, or ram_bytes: null"
            )
        return self

    @property
    def is_limited(self) -> bool:
        """Whether there are models that it cannot run."""
        return self.precision == "int8" or self.flash_bytes is not None


class Npu(_Hardware):
    """A camera with a neural accelerator: 10 pJ an operation."""

    kind: Literal["npu"] = "npu"
    macs_per_s: MacRate = 1e11
    compute_w: ComputePower = 1.0
    idle_w: IdlePower = 1e-3


class Sbc(_Hardware):
    """A single-board computer that never sleeps: 300 pJ an operation."""

    kind: Literal["sbc"] = "sbc"
    macs_per_s: MacRate = 1e10
    compute_w: ComputePower = 3.0
    idle_w: IdlePower = 2.0


class Mcu(_Hardware):
    """A microcontroller: 1 nJ an operation."""

    kind: Literal["mcu"] = "mcu"
    macs_per_s: MacRate = 2e8
    compute_w: ComputePower = 0.2
    idle_w: IdlePower = 3e-5
    flash_bytes: Flash = 2 * MIB


# The operations of MLPerf Tiny's image classifier. Its results, v1.2, give a time and an energy.
_MLPERF_MACS = 12_534_896
# Assumed: what firmware keeps for itself, the supply, the current of a motion sensor, a regulator
# and a sleeping radio, and how long an HM01B0 camera (2 mW) and the processor are on for an image.
_FIRMWARE_FLASH, _FIRMWARE_RAM = 128 * KIB, 128 * KIB
_SUPPLY_V, _BOARD_A = 3.3, 20e-6
_CAPTURE_S, _CAMERA_W = 0.1, 2e-3


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")


class _Board(_Hardware):
    precision: Precision = "int8"
    flash_bytes: Flash = 2 * MIB - _FIRMWARE_FLASH


class Stm32u575(_Board):
    """A Cortex-M33: 0.21 nJ an operation. [Boards](boards.md) gives each figure's source."""

    kind: Literal["stm32u575"] = "stm32u575"
    macs_per_s: MacRate = _rounded(_MLPERF_MACS / 0.1111)
    compute_w: ComputePower = _rounded(2579e-6 / 0.1111)
    capture_j: CaptureEnergy = _rounded(_CAPTURE_S * (_CAMERA_W + compute_w))
    idle_w: IdlePower = _rounded(_SUPPLY_V * (8.95e-6 + _BOARD_A))
    ram_bytes: Ram = 768 * KIB - _FIRMWARE_RAM


class Stm32l4r5(_Board):
    """A Cortex-M4: 0.55 nJ an operation."""

    kind: Literal["stm32l4r5"] = "stm32l4r5"
    macs_per_s: MacRate = _rounded(_MLPERF_MACS / 0.1651)
    compute_w: ComputePower = _rounded(6919e-6 / 0.1651)
    capture_j: CaptureEnergy = _rounded(_CAPTURE_S * (_CAMERA_W + compute_w))
    idle_w: IdlePower = _rounded(_SUPPLY_V * (5e-6 + _BOARD_A))
    ram_bytes: Ram = 640 * KIB - _FIRMWARE_RAM


class Stm32h7a3(_Board):
    """A Cortex-M7: 0.41 nJ an operation."""

    kind: Literal["stm32h7a3"] = "stm32h7a3"
    macs_per_s: MacRate = _rounded(_MLPERF_MACS / 0.0408)
    compute_w: ComputePower = _rounded(5090e-6 / 0.0408)
    capture_j: CaptureEnergy = _rounded(_CAPTURE_S * (_CAMERA_W + compute_w))
    idle_w: IdlePower = _rounded(_SUPPLY_V * (30e-6 + _BOARD_A))
    ram_bytes: Ram = 1_400_000 - _FIRMWARE_RAM


BOARDS = Stm32u575, Stm32l4r5, Stm32h7a3
HardwareSpec = Annotated[
    Npu | Sbc | Mcu | Stm32u575 | Stm32l4r5 | Stm32h7a3, BY_KIND, shorthand("npu")
]


class Battery(Section):
    """A battery as its label gives it. All of that energy can be used."""

    capacity_mah: float = Field(gt=0, description="Cells in series have the capacity of one.")
    voltage_v: float = Field(gt=0, description="The mean over its life. Cells in series add up.")
    self_discharge_per_year: Share = Field(
        0.02, description="The share of its full capacity that leaks away. The default is assumed."
    )

    @property
    def charge_j(self) -> float:
        """The energy that it holds when full."""
        return 3.6 * self.capacity_mah * self.voltage_v

    @property
    def leak_w(self) -> float:
        """Self-discharge as a steady power."""
        return self.self_discharge_per_year * self.charge_j / YEAR_S
