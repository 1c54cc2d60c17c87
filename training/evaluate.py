"""Measure a model's accuracy over SNR and length, on test images, over AWGN at a known length.

It runs the graphs that the sensor runs, and writes accuracy.csv and accuracy.{png,pdf,svg}.
A model that rebuilds pictures gets PSNR and SSIM too.
"""

import argparse
import csv
import math
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shared.arguments import between, command_parser
from shared.data.workload import Workload
from shared.errors import InputError, run_command
from shared.inference import SensorModel
from shared.plugins import locate
from shared.records.folder import check_unused, new_folder
from shared.signals import Floats
from shared.statistics import class_figures, describe_classes, mean_interval, value_interval
from training.assessment import Assessment

SNRS_DB = (-15.0, -10.0, -5.0, 0.0, 5.0, 10.0, 15.0, 20.0)
DRAWS = 4
_DRAWN = (("accuracy", "Accuracy (%)", 100), ("psnr_db", "PSNR (dB)", 1))
_PRINTED = {
    "accuracy": ("Accuracy", ".2%"),
    "balanced_accuracy": ("Balanced accuracy", ".2%"),
    "psnr_db": ("PSNR in dB", ".2f"),
    "ssim": ("SSIM", ".3f"),
}


class Cell(NamedTuple):
    """One row of `accuracy.csv`. Intervals are at 95%, over groups of related images."""

    snr_db: float
    symbols: int
    cr: float
    accuracy: float
    accuracy_low: float
    accuracy_high: float
    clean_accuracy: float
    images: int
    draws: int
    groups: int
    balanced_accuracy: float
    psnr_db: float
    psnr_db_low: float
    psnr_db_high: float
    ssim: float
    papr_db: float


def by_class(workload: Workload, right: Floats) -> dict[str, Any]:
    """`class_figures`, from each image's share of right answers."""
    classes, labels = workload.bundle.classes, workload.labels
    sums = (np.bincount(labels, weights, len(classes)) for weights in (right, None))
    return class_figures(classes, *sums)


def right_without_channel(
    model: SensorModel, features: Floats, labels: NDArray[np.int64]
) -> Floats:
    """`[images]`: 1 where the classifier itself is right."""
    return np.equal([model.classify(image).argmax() for image in features], labels).astype(float)


def assess(
    workload: Workload, snrs_db: list[float], draws: int, seed: int, features: Floats | None = None
) -> Assessment:
    """`features` are the backbone's for all of the workload's images, if they are at hand."""
    if own := workload.bundle.recipe.trial:
        found: Assessment = locate(own)(workload, snrs_db, draws, seed)
        return found
    # Imported late, so that --help does not wait for torch.
    from shared.networks.loading import load_decoder
    from shared.progress import steps
    from training.features import extract_features
    from training.measure import Trial

    bundle, model = workload.bundle, SensorModel(workload.bundle)
    if features is None:
        features = extract_features(model.backbone, workload.pixels, len(workload))
    decoder = load_decoder(bundle, "cpu") if bundle.recipe.decoder else bundle.codebook
    trial = Trial(
        lambda *inputs: model.encode(*inputs)[0], decoder, bundle.lengths, features, workload.labels
    )
    right = [
        trial.outcomes(snrs_db[index], draws, seed) for index in steps("Sending", len(snrs_db))
    ]
    return Assessment(right_without_channel(model, features, workload.labels), np.stack(right, 1))


def cells_of(workload: Workload, snrs_db: list[float], draws: int, found: Assessment) -> list[Cell]:
    """A cell for each SNR and length."""
    bundle, groups, cells = workload.bundle, workload.groups, []
    sizes, shape = (len(workload), draws, len(np.unique(groups))), found.right.shape
    psnrs_db, ssims, paprs_db = (np.broadcast_to(values, shape) for values in found[2:])
    for row, column in np.ndindex(shape[1:]):
        right, symbols = found.right[:, row, column], bundle.lengths[column]
        interval, balanced = (math.nan,) * 3, math.nan
        if bundle.classes:
            interval = mean_interval(right, draws, groups)
            balanced = by_class(workload, right)["balanced_accuracy"]
        shares = [symbols / bundle.full_length, *interval, found.clean.mean()]
        pictures = [*value_interval(psnrs_db[:, row, column], groups), ssims[0, row, column]]
        rest = [balanced, *pictures, paprs_db[0, row, column]]
        shares, rest = (np.array(values, float).round(5).tolist() for values in (shares, rest))
        cells.append(Cell._make([snrs_db[row], symbols, *shares, *sizes, *rest]))
    return cells


def evaluate(
    workload: Workload, snrs_db: list[float], draws: int, seed: int, features: Floats | None = None
) -> list[Cell]:
    """`assess`, as cells."""
    return cells_of(workload, snrs_db, draws, assess(workload, snrs_db, draws, seed, features))


def _applies(cells: list[Cell], name: str) -> bool:
    return not math.isnan(getattr(cells[-1], name))


def write_cells(cells: list[Cell], path: Path) -> None:
    """With the columns that apply to this model."""
    names = [name for name in Cell._fields if _applies(cells, name)]
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([names, *map(attrgetter(*names), cells)])


def _some_lengths(cells: list[Cell]) -> list[int]:
    lengths = sorted({cell.symbols for cell in cells})
    wanted = lengths if len(lengths) <= 8 else [n for n in lengths if n in (2, 3, 4, 8, 12, 24, 64)]
    return (
        wanted
        if wanted == lengths or (len(wanted) > 3 and lengths[-1] in wanted)
        else [*lengths[:-1:3], lengths[-1]]
    )


def plot(cells: list[Cell], paths: list[Path]) -> None:
    """A row of panels for accuracy, and one for PSNR, where they apply."""
    from shared.plotting import curve, figure, log_axis

    rows = [row for row in _DRAWN if _applies(cells, row[0])]
    lengths, snrs_db = _some_lengths(cells), sorted({cell.snr_db for cell in cells})
    lines: list[tuple[str, float, str, int]] = [("symbols", n, f"{n} symbols", 0) for n in lengths]
    lines += [("snr_db", snr_db, f"{snr_db:g} dB", 1) for snr_db in snrs_db]
    with figure(paths, columns=2, rows=len(rows)) as panels:
        for (name, title, factor), *pair in zip(rows, panels[::2], panels[1::2], strict=True):
            for number, (key, value, label, side) in enumerate(lines):
                chosen = [cell for cell in cells if getattr(cell, key) == value]
                read = attrgetter(("snr_db", "symbols")[side], name, f"{name}_low", f"{name}_high")
                x, y, *band = np.array(list(map(read, chosen))).T
                curve(pair[side], number, label, x, factor * y, factor * np.array(band))
            pair[0].set(xlabel="SNR (dB)", ylabel=title)
            pair[1].set(xlabel="Complex symbols")
            log_axis(pair[1])


def describe(workload: Workload, right: Floats, cells: list[Cell]) -> str:
    """The verdict, from the images that are `right` with no channel, and the `cells` with one."""
    first, lengths = cells[0], _some_lengths(cells)
    lines = [
        f"On {first.images:,} test images"
        + f" in {first.groups:,} groups" * (first.groups < first.images)
    ]
    if workload.bundle.classes:
        accuracy, low, high = mean_interval(right, 1, workload.groups)
        lines[0] += (
            f", accuracy with no channel is {accuracy:.2%} (95% interval {low:.1%} to {high:.1%})"
        )
        lines.append(describe_classes(by_class(workload, right)))
    lines[0] += "."
    differ = any(abs(cell.accuracy - cell.balanced_accuracy) > 0.005 for cell in cells)
    for name, (title, spelling) in _PRINTED.items():
        if _applies(cells, name) and (differ or name != "balanced_accuracy"):
            lines.append(f"{title} over AWGN:")
            lines.append(" symbols" + "".join(f"{symbols:>8}" for symbols in lengths))
            for snr_db in dict.fromkeys(cell.snr_db for cell in cells):
                row = (
                    getattr(c, name) for c in cells if c.snr_db == snr_db and c.symbols in lengths
                )
                lines.append(f"{snr_db:>5g} dB" + "".join(f"{value:>8{spelling}}" for value in row))
    return "\n".join(lines)


def parse_arguments() -> argparse.Namespace:
    parser = command_parser("training.evaluate", __doc__)
    add = parser.add_argument
    add(
        "--model",
        required=True,
        help="a shipped model (fashion, cifar10, stl10) or a bundle's folder",
    )
    add("--data", help="a named data set or a folder of images (default: the model's own)")
    add("--out", type=Path, help="a new folder for the results (default: under runs/)")
    add(
        "--snr-db",
        type=between(float, -100, 100),
        nargs="+",
        default=SNRS_DB,
        help="default: -15 to 20 by 5",
    )
    add(
        "--draws",
        type=between(int, 1, 100),
        default=DRAWS,
        help=f"of noise, for each image (default: {DRAWS})",
    )
    add("--int8", action="store_true", help="with the sensor's graphs from training.quantise")
    add("--seed", type=between(int, 0, 2**32), default=1, help="for the noise (default: 1)")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    if arguments.out:
        check_unused(arguments.out.resolve())
    workload = Workload(arguments.model, arguments.data, int8=arguments.int8)
    if arguments.int8 and not workload.bundle.int8:
        raise InputError("the model has no int8 graphs. Run python -m training.quantise.")
    workload.images.verify()
    for note in workload.notes:
        print(note)
    snrs_db = sorted(set(arguments.snr_db))
    found = assess(workload, snrs_db, arguments.draws, arguments.seed)
    cells = cells_of(workload, snrs_db, arguments.draws, found)
    out = arguments.out or new_folder(Path("runs"), "evaluation")
    out.mkdir(parents=True, exist_ok=True)
    check_unused(out)  # again, since another evaluation may have finished meanwhile
    write_cells(cells, out / "accuracy.csv")
    plot(cells, [out / f"accuracy.{kind}" for kind in ("png", "pdf", "svg")])
    print(describe(workload, found.clean, cells), f"Results: {out}", sep="\n")


if __name__ == "__main__":
    run_command(main)
