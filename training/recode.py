"""Train a compact model's codec again and calibrate it, keeping its backbone and classifier.

This upgrades a bundle of format 1 to a code that needs no pilots and no header. It takes a minute
or two, and leaves the old bundle as it is. Example:

  python -m training.recode --model models/birds --data photos --out models/birds-2
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from shared import bundle as files
from shared.arguments import between, command_parser
from shared.bundle import Bundle
from shared.data.datasets import ImageSet, match_classes, open_images
from shared.errors import InputError, run_command
from shared.images import prepare_for
from shared.inference import SensorModel
from shared.records.folder import check_unused
from shared.signals import LENGTHS
from training.classifier import HEAD_IMAGES, HEAD_IMAGES_PER_CLASS
from training.corpus import Indices, evened
from training.export import check_exporter
from training.features import extract_features
from training.pipeline import write_bundle
from training.recipes.compact import Compact, train_compact
from training.recipes.whole import calibrate_codec, torch_trial
from training.train import describe_table


def recode(model: str, data: str, out: Path, recipe: Compact) -> Bundle:
    """Write to `out` the bundle `model` with a new codec. `data` is what it was trained on."""
    check_exporter()
    old = Bundle(model)
    if old.manifest.recipe != recipe.kind:
        raise InputError(
            f"{model} has the recipe '{old.manifest.recipe}'. Only compact is recoded."
        )
    if old.manifest.training.get("folds", 1) > 1:
        raise InputError(
            f"{model} had so few images that it learnt from them all, and none is left to "
            "calibrate a new codec on. Train it again with training.train."
        )
    check_unused(out.resolve())
    contents = {name: old.read(name) for name in (files.BACKBONE, files.HEAD, files.SEEN)}
    features, held_features, held_labels = _features(old, data, recipe.seed)
    head = nn.Linear(features.shape[1], len(old.classes))
    head.load_state_dict({k: torch.tensor(v) for k, v in old.tensors(files.HEAD).items()})

    torch.manual_seed(recipe.seed)
    encoder, codebook = train_compact(head, features, recipe.codec_steps)
    clean_accuracy = float((head(held_features).argmax(1) == held_labels).float().mean())
    trial = torch_trial(encoder, codebook, LENGTHS, held_features, held_labels)
    codec, table, macs = calibrate_codec(encoder, trial, clean_accuracy, recipe.seed)
    changes = {
        "lengths": LENGTHS,
        "codec_macs": macs,
        "training": old.manifest.training | {"codec_steps": recipe.codec_steps},
    }
    check_unused(out.resolve())  # again, since another command may have finished meanwhile
    out.mkdir(parents=True, exist_ok=True)
    write_bundle(old.manifest.model_copy(update=changes), table, contents | codec, out)
    return Bundle(str(out.resolve()))


def find_seen(bundle: Bundle, data: str) -> tuple[ImageSet, Indices, Indices, Indices]:
    """The images in `data`, their labels, and which of them the model trained on and held out."""
    images, seen = open_images(data, "train", calibration=True), bundle.tensors(files.SEEN)
    labels = match_classes(images, bundle.classes)
    digests, firsts = np.unique(images.digests(), return_index=True)
    trained, held = (np.sort(firsts[np.isin(digests, seen[k])]) for k in ("trained", "held_out"))
    if len(held) < len(seen["held_out"]) or not len(trained):
        raise InputError(
            f"{data} has {len(trained):,} of the model's {len(seen['trained']):,} training images, "
            f"and {len(held):,} of its {len(seen['held_out']):,} held-out ones. Give the images "
            "that it was trained on, unchanged."
        )
    return images, labels, trained, held


def _features(bundle: Bundle, data: str, seed: int) -> tuple[Tensor, Tensor, Tensor]:
    """Features of some training images, and the features and labels of all the held-out ones."""
    (images, labels, trained, held), manifest = find_seen(bundle, data), bundle.manifest
    most = max(HEAD_IMAGES, HEAD_IMAGES_PER_CLASS * len(bundle.classes))
    sample = np.random.default_rng(seed).permutation(trained[evened(labels[trained])])[:most]
    chosen = np.concatenate([sample, held]).tolist()
    features = extract_features(
        SensorModel(bundle).backbone,
        lambda i: prepare_for(manifest, images.image(chosen[i])),
        len(chosen),
    )
    taught, held_features = torch.from_numpy(features).tensor_split([len(sample)])
    return taught, held_features, torch.from_numpy(labels[held])


def parse_arguments() -> argparse.Namespace:
    parser = command_parser("training.recode", __doc__)
    add, steps = parser.add_argument, Compact.codec_steps
    add("--model", required=True, help="a shipped model or a bundle's folder")
    add("--data", required=True, help="the images that it was trained on")
    add("--out", required=True, type=Path, help="a new folder for the bundle")
    add("--codec-steps", type=between(int, 1, 1e7), default=steps, help=f"default: {steps}")
    add("--seed", type=between(int, 0, 2**32), default=0, help="default: 0")
    return parser.parse_args()


def main() -> None:
    given = parse_arguments()
    recipe = Compact(seed=given.seed, codec_steps=given.codec_steps)
    print(describe_table(recode(given.model, given.data, given.out, recipe)))
    print(f"The bundle is in {given.out}.")


if __name__ == "__main__":
    run_command(main)
