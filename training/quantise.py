"""Add int8 graphs to a model, for boards. Says which boards they fit, and what accuracy they lose.

The graphs go into the bundle's int8/ folder, and no other file changes.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from shared.arguments import command_parser
from shared.bundle import INT8, INT8_GRAPHS, INT8_LIST, SEEN, Bundle, Int8Graph, checksum
from shared.config.schema.hardware import BOARDS
from shared.config.schema.scenario import Scenario
from shared.data.camera import Camera
from shared.data.datasets import open_images
from shared.data.workload import Workload
from shared.errors import InputError, run_command
from shared.images import Pixels, prepare_for
from shared.inference import Graph
from shared.memory import excess, footprint, size_text
from shared.plugins import Plugins
from shared.progress import steps
from shared.schemes.base import Scheme
from shared.schemes.catalogue import Schemes
from shared.signals import SNR_GRID_DB, Floats
from shared.statistics import Z_95

if TYPE_CHECKING:
    import onnx

    from training.int8 import Feed

CALIBRATION_IMAGES = PART = 256


def training_pixels(bundle: Bundle, data: str) -> Pixels:
    """A sample of the images in `data` that the model has seen, so that no test image is used."""
    if bundle.viewpoints:
        raise InputError("a model of the recipe 'fusion' cannot be quantised.")
    images, manifest = open_images(data, "train", calibration=True), bundle.manifest
    seen = np.flatnonzero(
        np.isin(images.digests(), np.concatenate([*bundle.tensors(SEEN).values()]))
    )
    if not len(seen):
        raise InputError(f"the model was trained on no image in {data}. Give its own as --data.")
    sample = np.random.default_rng(0).permutation(seen)[:CALIBRATION_IMAGES].tolist()
    return np.array([prepare_for(manifest, images.image(i)) for i in sample])


def _feeds(graph: "onnx.GraphProto", pixels: Pixels) -> Iterator["Feed"]:
    """Batches for a graph that takes images, and perhaps an SNR for each."""
    first, *others = graph.input
    batch = first.type.tensor_type.shape.dim[0].dim_value or 1
    for start in range(0, len(pixels), batch):
        rows = np.arange(start, start + batch)
        snr_db = SNR_GRID_DB.take(rows, mode="wrap").astype(np.float32)
        yield {first.name: pixels.take(rows, 0, mode="wrap")} | {i.name: snr_db for i in others}


def add_int8(bundle: Bundle, pixels: Pixels) -> None:
    """Quantise each graph that takes an image. Heads on their features stay in floating point."""
    try:
        import onnx

        from training.int8 import peak_ram_bytes, quantise
    except ImportError as error:
        raise InputError(f"quantising needs the 'train' extra ({error}).") from None
    graphs = {}
    with tempfile.TemporaryDirectory(prefix=".partial", dir=bundle.folder) as work:
        (folder := Path(work, INT8)).mkdir()
        for name in (name for name in bundle.manifest.checksums if name.endswith(".onnx")):
            content, sums = bundle.read(name), {}
            graph = onnx.load_model_from_string(content).graph
            if graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.UINT8:
                source, content = content, quantise(content, _feeds(graph, pixels))
                sums = {"checksum": checksum(content), "source_checksum": checksum(source)}
                Graph(content, bundle.folder)  # so that one that cannot run is never stored
                (folder / name).write_bytes(content)
            graphs[name] = Int8Graph(ram_bytes=peak_ram_bytes(content), **sums)
        Path(work, INT8_GRAPHS).write_bytes(INT8_LIST.dump_json(graphs, indent=1) + b"\n")
        folder.rename(bundle.folder / INT8)


def _scheme(camera: Camera, kind: str) -> Scheme:
    node = {"name": kind, "link": {"kind": "constant", "snr_db": 0}}
    scenario = Scenario.model_validate({"scheme": kind, "nodes": [node]})
    return Schemes(scenario.expand(), camera.model, Plugins())[0]


def describe_fit(camera: Camera, kind: str) -> str:
    """The memory that a kind of scheme takes, against each named board."""
    needs = footprint(camera.workload.bundle, _scheme(camera, kind).sensor_files)
    flash, ram = size_text(needs.flash_bytes), size_text(needs.ram_bytes or 0)
    lines = [f"  {board().kind}: {excess(needs, board()) or 'it fits'}" for board in BOARDS]
    return "\n".join([f"'{kind}' takes {flash} of flash, and {ram} of RAM.", *lines])


def right_answers(camera: Camera, kind: str) -> Floats | None:
    """`[images]`: 1 where the sensor's own classifier is right. None if the scheme runs none."""
    scheme, labels, guesses = _scheme(camera, kind), camera.workload.labels, []
    for part in steps("Classifying", -(-len(labels) // PART)):
        if (odds := scheme.odds(camera, list(range(len(labels))[part * PART :][:PART]))) is None:
            return None
        guesses += odds.argmax(1).tolist()
    return np.asarray(np.equal(guesses, labels) * 1.0)


def describe_loss(before: Floats, after: Floats, groups: NDArray[np.int64]) -> str:
    """Accuracy from `right_answers`, with a paired interval over groups of related images."""
    loss = (before - after).mean()
    pulls = np.bincount(groups, before - after - loss)
    # Allow for one more group each way, since few may differ, or none.
    half = Z_95 * np.sqrt(pulls @ pulls / len(before) ** 2 + 2 / len(pulls) ** 2)
    return (
        f"  On {len(before):,} test images, its classifier scores {after.mean():.2%} in int8 "
        f"and {before.mean():.2%} as trained: {100 * loss:.2f} points lost "
        f"(95% interval {100 * (loss - half):.2f} to {100 * (loss + half):.2f})."
    )


def main() -> None:
    parser = command_parser("training.quantise", __doc__)
    add = parser.add_argument
    add("--model", required=True, help="a bundle's folder, or a shipped model")
    add("--data", help="the set that it was trained on (default: the model's own)")
    add("--test-data", help="images to measure it on (default: --data, or the model's own)")
    arguments = parser.parse_args()
    bundle, test_data = Bundle(arguments.model), arguments.test_data or arguments.data
    exact = Camera(Workload(arguments.model, test_data))  # any fault shows before the work
    if (bundle.folder / INT8).exists():
        print(f"{bundle.folder / INT8} exists, so it is only measured.")
    else:
        add_int8(bundle, training_pixels(bundle, arguments.data or bundle.manifest.run_data))
    coarse = Camera(Workload(arguments.model, test_data, int8=True))
    for kind in ("semantic", "label")[: 1 + bool(bundle.classes)]:
        print(describe_fit(coarse, kind), flush=True)
        before, after = (right_answers(camera, kind) for camera in (exact, coarse))
        if before is not None and after is not None:
            print(describe_loss(before, after, exact.workload.groups))
    print("To measure them over the channel, run python -m training.evaluate --int8.")


if __name__ == "__main__":
    run_command(main)
