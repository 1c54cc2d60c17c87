"""Add int8 graphs to a model, for boards. Says which boards they fit, and what accuracy they lose.

The graphs go into the bundle's int8/ folder, and no other file changes.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from shared.arguments import command_parser
from shared.bundle import INT8, INT8_GRAPHS, INT8_LIST, SEEN, Bundle, Int8Graph, checksum
from shared.config.schema.hardware import BOARDS
from shared.data.datasets import open_images
from shared.data.workload import Workload
from shared.errors import InputError, run_command
from shared.images import Pixels, prepare
from shared.inference import SensorModel
from shared.memory import excess, footprint, size_text
from shared.progress import steps
from shared.signals import SNR_GRID_DB, Floats
from shared.statistics import Z_95

if TYPE_CHECKING:
    import onnx

    from training.int8 import Feed

CALIBRATION_IMAGES = 256


def training_pixels(bundle: Bundle, data: str) -> Pixels:
    """A sample of the images in `data` that the model has seen, so that no test image is used."""
    images, manifest = open_images(data, "train", calibration=True), bundle.manifest
    seen = np.flatnonzero(
        np.isin(images.digests(), np.concatenate([*bundle.tensors(SEEN).values()]))
    )
    if not len(seen):
        raise InputError(f"the model was trained on no image in {data}. Give its own as --data.")
    sample = np.random.default_rng(0).permutation(seen)[:CALIBRATION_IMAGES].tolist()
    return np.array(
        [prepare(images.image(i), manifest.image_size, manifest.image_channels) for i in sample]
    )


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
                (folder / name).write_bytes(content)
            graphs[name] = Int8Graph(ram_bytes=peak_ram_bytes(content), **sums)
        Path(work, INT8_GRAPHS).write_bytes(INT8_LIST.dump_json(graphs, indent=1) + b"\n")
        folder.rename(bundle.folder / INT8)


def describe_fit(bundle: Bundle) -> str:
    """The memory that all of the sensor's side takes, against each named board."""
    needs = footprint(bundle)
    flash, ram = size_text(needs.flash_bytes), size_text(needs.ram_bytes or 0)
    lines = [f"  {board().kind}: {excess(needs, board()) or 'it fits'}" for board in BOARDS]
    return "\n".join([f"The sensor's side takes {flash} of flash, and {ram} of RAM.", *lines])


def right_answers(workload: Workload, bundle: Bundle) -> Floats:
    """`[images]`: 1 where the sensor's own classifier is right."""
    model = SensorModel(bundle)
    features = (model.features(workload.pixels(i)) for i in steps("Classifying", len(workload)))
    return np.equal([model.classify(own).argmax() for own in features], workload.labels) * 1.0


def describe_loss(workload: Workload) -> str:
    """Accuracy before and after, with a paired interval over groups of related images."""
    bundle = workload.bundle
    before, after = (right_answers(workload, own) for own in (bundle.as_trained(), bundle))
    loss = (before - after).mean()
    pulls = np.bincount(workload.groups, before - after - loss)
    # Allow for one more group each way, since few may differ, or none.
    half = Z_95 * np.sqrt(pulls @ pulls / len(before) ** 2 + 2 / len(pulls) ** 2)
    return (
        f"On {len(before):,} test images, the sensor's classifier scores {after.mean():.2%} in "
        f"int8 and {before.mean():.2%} as trained: {100 * loss:.2f} points lost "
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
    Workload(arguments.model, test_data)  # any fault in the test images, before the work
    if (bundle.folder / INT8).exists():
        print(f"{bundle.folder / INT8} exists, so it is only measured.")
    else:
        add_int8(bundle, training_pixels(bundle, arguments.data or bundle.manifest.run_data))
    workload = Workload(arguments.model, test_data, int8=True)
    print(describe_fit(workload.bundle), flush=True)
    print(describe_loss(workload))


if __name__ == "__main__":
    run_command(main)
