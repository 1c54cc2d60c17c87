"""From a folder of images to a calibrated bundle, by any recipe."""

from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save

from shared import bundle as files
from shared.bundle import Bundle, Manifest, Table, checksum
from shared.errors import InputError
from shared.shipped import NAMED
from shared.statistics import class_figures, mean_interval
from training.calibrate import label_code_for
from training.corpus import Corpus, class_weights
from training.export import check_exporter
from training.recipes import Product, Recipe
from training.work import Work, read_claim


def train(
    data: str, out: Path, recipe: Recipe, run_data: str | None = None, keep_work: bool = False
) -> Bundle:
    """Write a bundle to `out`, whose runs use `run_data`, or else `data`. It can resume."""
    check_exporter()
    out = out.resolve()
    _check_out(out)
    corpus = recipe.read(data)
    print(corpus.account, flush=True)
    _check_out(out)  # again, since reading the images can take minutes
    work = open_work(out, corpus, recipe)
    product = recipe.build(corpus, work)
    work.claim()  # so that a bundle that a kill leaves half written counts as unfinished
    _write(product, recipe, run_data or data, out)
    if not keep_work:
        work.clear()
    return Bundle(str(out))


def open_work(out: Path, corpus: Corpus, recipe: Recipe) -> Work:
    """The work folder for training by this recipe, on these images in these parts."""
    parts = (corpus.digests, corpus.labels, corpus.train, corpus.validation)
    images = checksum(b"".join(part.tobytes() for part in parts))[:16]
    return Work(out / "work", recipe.options("claimed") | {"images": images})


def _check_out(out: Path) -> None:
    if (out / files.MANIFEST).exists():
        raise InputError(f"{out} already holds a finished model. Choose another --out.")
    if out.exists() and (out.is_file() or any(out.iterdir())) and not read_claim(out / "work"):
        raise InputError(
            f"{out} exists, and is neither an empty folder nor unfinished training. "
            "Choose another --out."
        )


def _verdict(product: Product) -> dict[str, Any] | None:
    """How the model fares with no channel, on images that it had not seen."""
    if product.guesses is None:
        return None
    corpus, count = product.corpus, len(product.corpus.classes)
    labels, groups = corpus.labels[product.held], corpus.groups[product.held]
    right = (product.guesses == labels).astype(float)
    accuracy, *interval = mean_interval(right, 1, groups)
    return {
        "images": len(labels),
        "groups": len(np.unique(groups)),
        "accuracy": accuracy,
        "accuracy_interval": interval,
        "batch_images": len(corpus.validation),
        "batch_interval": mean_interval(right, 1, groups, len(corpus.validation))[1:],
    } | class_figures(
        corpus.classes, np.bincount(labels, right, count), np.bincount(labels, None, count)
    )


def _write(product: Product, recipe: Recipe, run_data: str, out: Path) -> None:
    corpus = product.corpus
    seen = {"trained": corpus.digests[corpus.train], "held_out": corpus.digests[corpus.validation]}
    contents = product.files | {files.SEEN: save(seen)}
    facts = {"images": len(corpus.train), "split": corpus.account, "held_out": _verdict(product)}
    labels, count = corpus.labels[corpus.train], len(corpus.classes)
    masses = np.bincount(labels, None, count).clip(1) * class_weights(labels, count)
    facts["class_shares"] = (masses / masses.sum()).round(6).tolist()
    manifest = Manifest(
        name=out.name,
        recipe=recipe.kind,
        classes=corpus.classes,
        image_size=corpus.pixels.shape[1],
        image_channels=1 if corpus.pixels.shape[3] == 1 else 3,
        lengths=product.lengths,
        backbone_macs=product.backbone_macs,
        codec_macs=product.codec_macs,
        run_data=run_data if run_data in NAMED else str(Path(run_data).resolve()),
        training=recipe.options("stored") | facts | product.facts,
        checksums={},
    )
    write_bundle(manifest, product.table, contents, out)


def write_bundle(manifest: Manifest, table: Table, contents: dict[str, bytes], out: Path) -> None:
    """Add the table and the label code, and then the manifest, which marks the bundle whole."""
    contents = contents | {files.TABLE: table.model_dump_json().encode()}
    if len(manifest.classes) > 1:
        contents[files.LABEL] = save(label_code_for(len(manifest.classes), table.images).tensors())
    checksums = {name: checksum(content) for name, content in contents.items()}
    manifest = manifest.model_copy(
        update={"format_version": files.FORMAT_VERSION, "checksums": checksums}
    )
    contents[files.MANIFEST] = manifest.model_dump_json(indent=1).encode() + b"\n"
    for name, content in contents.items():
        (out / "partial").write_bytes(content)
        (out / "partial").replace(out / name)
