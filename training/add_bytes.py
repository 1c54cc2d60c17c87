"""Give a split model a code for packet radios, or a new one. Its other networks stay as they are.

Training with --recipe split does this by itself. The old bundle is not changed. Example:

  python -m training.add_bytes --model models/birds --data photos --out models/birds-2
"""

import tempfile
from pathlib import Path

import numpy as np

from shared.arguments import between, command_parser
from shared.bundle import INT8, Bundle
from shared.errors import InputError, run_command
from shared.images import prepare_for
from shared.networks.edge import load_networks
from shared.networks.loading import choose_device
from shared.records.folder import check_unused
from shared.split.calibration import EDGE
from training.export import check_exporter
from training.pipeline import write_bundle
from training.quantise import add_int8, training_pixels
from training.recipes.split.byte_packing import ByteStage
from training.recipes.split.recipe import LEARNT, SCRATCH, first_bundle
from training.recode import find_seen


def add_bytes(
    model: str, data: str, out: Path, start: str | None = None, effort: float = 1, seed: int = 0
) -> Bundle:
    """Write to `out` the bundle `model` with the code. `data` is what it was trained on."""
    check_exporter()
    old = Bundle(model)
    if EDGE not in (manifest := old.manifest).checksums:
        raise InputError(f"{model} has the recipe '{manifest.recipe}'. Only split sends features.")
    if manifest.training.get(LEARNT):
        raise InputError(
            f"{model} had so few images that it learnt from them all, and none is left to "
            "calibrate a new code on. Train it again with training.train."
        )
    check_unused(out.resolve())
    first = first_bundle(start, manifest.image_channels)
    device, files = choose_device("auto"), {name: old.read(name) for name in manifest.checksums}
    edge, (images, labels, trained, held) = load_networks(old, str(device)), find_seen(old, data)
    chosen = np.concatenate([trained, held])
    pixels = np.stack([prepare_for(manifest, images.image(i)) for i in chosen.tolist()])
    parts = np.split(np.arange(len(chosen)), [len(trained)])
    stage = ByteStage(pixels, labels[chosen], parts[0], parts[1], effort, seed)
    with tempfile.TemporaryDirectory() as work:
        codec = stage.learn(first, device, Path(work, "bytes.safetensors"))
    files, facts = stage.pack(codec, edge, files, manifest.training)
    check_unused(out.resolve())  # again, since another command may have finished meanwhile
    out.mkdir(parents=True, exist_ok=True)
    write_bundle(manifest.model_copy(update={"training": facts}), old.table, files, out)
    new = Bundle(str(out.resolve()))
    if (old.folder / INT8).exists():
        add_int8(new, training_pixels(new, data))
    return new


def main() -> None:
    parser = command_parser("training.add_bytes", __doc__)
    add = parser.add_argument
    add("--model", required=True, help="a shipped model or a bundle's folder")
    add("--data", required=True, help="the images that it was trained on")
    add("--out", required=True, type=Path, help="a new folder for the bundle")
    add("--start", help=f"the split model to start from, or '{SCRATCH}' (default: a shipped one)")
    add("--effort", type=between(float, 1e-3, 100), default=1, help="scales the steps (default: 1)")
    add("--seed", type=between(int, 0, 2**32), default=0, help="default: 0")
    print(f"The bundle is in {add_bytes(**vars(parser.parse_args())).folder}.")


if __name__ == "__main__":
    run_command(main)
