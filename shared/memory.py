"""Whether the part of a model that a node runs fits its hardware's flash and RAM."""

from collections.abc import Sequence
from typing import NamedTuple

from shared.bundle import HEAD, Bundle
from shared.config.schema.hardware import HardwareSpec
from shared.config.schema.node import NodeGroup
from shared.errors import InputError


class MisfitError(InputError):
    """A model is too large. A study gives the `reason` in its table, and goes on."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


class Footprint(NamedTuple):
    """Flash holds the files as they are. RAM is known only for a bundle with int8 graphs."""

    flash_bytes: int
    ram_bytes: int | None


def footprint(bundle: Bundle, files: Sequence[str] | None = None) -> Footprint:
    """Of some of a bundle's files, or by default of all that a sensor could need.

    Graphs and coders run one at a time, and the image is kept meanwhile.
    """
    manifest = bundle.manifest
    if files is None:
        files = [name for name in manifest.checksums if name.endswith(".onnx") or name == HEAD]
    graphs = [bundle.int8.get(name) for name in files if name.endswith(".onnx")]
    peaks = [graph.ram_bytes for graph in graphs if graph]
    peaks += [manifest.training.get("ram_bytes", {}).get(name, 0) for name in files]
    ram_bytes = manifest.image_size**2 * manifest.image_channels + max(peaks, default=0)
    return Footprint(sum(map(bundle.size, files)), ram_bytes if all(graphs) else None)


def describe_memory(
    bundle: Bundle, files: Sequence[str] | None, hardware: HardwareSpec
) -> dict[str, int | None]:
    """A group of nodes' part of the summary."""
    limits = {"flash_limit_bytes": hardware.flash_bytes, "ram_limit_bytes": hardware.ram_bytes}
    return footprint(bundle, files)._asdict() | limits


def size_text(size_bytes: int) -> str:
    """As in `1,920 KiB`."""
    return f"{size_bytes / 1024:,.0f} KiB" if size_bytes >= 10_240 else f"{size_bytes:,} bytes"


def excess(needs: Footprint, hardware: HardwareSpec) -> str:
    """Each limit that is passed, in words. It is empty if the model fits."""
    limits = {"flash": hardware.flash_bytes, "RAM": hardware.ram_bytes}
    return ", and ".join(
        f"it needs {size_text(need)} of {name}, where the limit is {size_text(limit)}"
        for need, (name, limit) in zip(needs, limits.items(), strict=True)
        if need is not None and limit is not None and need > limit
    )


def check_fit(bundle: Bundle, files: Sequence[str] | None, group: NodeGroup) -> None:
    """Refuse hardware that cannot hold these files, or that needs int8 graphs which are lacking."""
    needs, hardware = footprint(bundle, files), group.hardware
    over, place = excess(needs, hardware), f"nodes.{group.name}.hardware"
    advice = "Choose a smaller model, or give your own board's flash_bytes and ram_bytes."
    if hardware.precision == "int8" and needs.ram_bytes is None:
        advice = "Make them with python -m training.quantise, which says what they fit."
        if not over:
            raise InputError(
                f"{place}: '{hardware.kind}' runs int8 graphs, and the model has none. {advice}"
            )
        over = f"with no int8 graphs, {over}"
    if over:
        raise MisfitError(
            f"{place}: the model does not fit '{hardware.kind}': {over}. {advice}", over
        )
