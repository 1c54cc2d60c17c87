"""The computer at the edge, as far as its time counts."""

from typing import Annotated, Literal

from pydantic import Field

from shared.config.schema.base import BY_KIND, Section, shorthand
from shared.config.schema.hardware import MacRate

Batch = Annotated[int, Field(ge=1, le=4096, description="The most pictures that it takes at once.")]
Launch = Annotated[float, Field(ge=0, le=1e3, description="To start each batch.")]


class Cpu(Section):
    """One core of a server."""

    kind: Literal["cpu"] = "cpu"
    macs_per_s: MacRate = 5e10
    batch: Batch = 4
    launch_s: Launch = 0.001


class Gpu(Section):
    """A small accelerator."""

    kind: Literal["gpu"] = "gpu"
    macs_per_s: MacRate = 2e12
    batch: Batch = 64
    launch_s: Launch = 0.003


EdgeSpec = Annotated[Cpu | Gpu, BY_KIND, shorthand("cpu")]
