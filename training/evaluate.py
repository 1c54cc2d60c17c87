"""Measure a model's accuracy over SNR and length, on test images, over AWGN at a known length.

It runs the graphs that the sensor runs, and writes accuracy.csv and accuracy.{png,pdf,svg}.
"""

import argparse
import csv
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shared.arguments import between, command_parser
from shared.data.workload import Workload
from shared.errors import run_command
from shared.inference import SensorModel
from shared.records.folder import check_unused, new_folder
from shared.signals import Floats
from shared.statistics import class_figures, describe_classes, mean_interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SNRS_DB = (-15.0, -10.0, -5.0, 0.0, 5.0, 10.0, 15.0, 20.0)
DRAWS = 4


class Cell(NamedTuple):
    """One row of `accuracy.csv`. The interval is at 95%, over groups of related images."""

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


def evaluate(
    workload: Workload, snrs_db: list[float], draws: int, seed: int, features: Floats | None = None
) -> list[Cell]:
    """`features` are the backbone's for all of the workload's images, if they are at hand."""
    # Imported late, so that --help does not wait for torch.
    from shared.networks.loading import load_decoder
    from shared.progress import steps
    from training.features import extract_features
    from training.measure import Trial

    bundle, model = workload.bundle, SensorModel(workload.bundle)
    if features is None:
        features = extract_features(model.backbone, workload.pixels, len(workload))
    clean = right_without_channel(model, features, workload.labels).mean()
    sizes = (len(workload), draws, len(np.unique(workload.groups)))
    decoder = load_decoder(bundle, "cpu") if bundle.recipe.decoder else bundle.codebook
    trial = Trial(
        lambda *inputs: model.encode(*inputs)[0], decoder, bundle.lengths, features, workload.labels
    )
    cells = []
    for index in steps("Sending", len(snrs_db)):
        outcomes = trial.outcomes(snrs_db[index], draws, seed)
        for symbols, right in zip(bundle.lengths, outcomes.T, strict=True):
            interval = mean_interval(right, draws, workload.groups)
            balanced = by_class(workload, right)["balanced_accuracy"]
            *shares, balanced = np.round(
                [symbols / bundle.full_length, *interval, clean, balanced], 5
            ).tolist()
            cells.append(Cell._make([snrs_db[index], symbols, *shares, *sizes, balanced]))
    return cells


def write_cells(cells: list[Cell], path: Path) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([Cell._fields, *cells])


def _some_lengths(cells: list[Cell]) -> list[int]:
    lengths = sorted({cell.symbols for cell in cells})
    wanted = [n for n in lengths if n in (2, 3, 4, 8, 12, 24, 64)]
    return wanted if len(wanted) > 3 else [*lengths[:-1:3], lengths[-1]]


def plot(cells: list[Cell], paths: list[Path]) -> None:
    from shared.plotting import curve, figure, log_axis

    def draw(panel: "Axes", number: int, label: str, chosen: list[Cell], x: list[float]) -> None:
        accuracy, *band = 100 * np.array([cell[3:6] for cell in chosen], dtype=float).T
        curve(panel, number, label, x, accuracy, band)

    with figure(paths, columns=2) as (by_snr, by_length):
        lengths = _some_lengths(cells)
        for number, symbols in enumerate(lengths):
            chosen = [cell for cell in cells if cell.symbols == symbols]
            draw(by_snr, number, f"{symbols} symbols", chosen, [cell.snr_db for cell in chosen])
        for number, snr_db in enumerate(sorted({cell.snr_db for cell in cells}), len(lengths)):
            chosen = [cell for cell in cells if cell.snr_db == snr_db]
            draw(by_length, number, f"{snr_db:g} dB", chosen, [cell.symbols for cell in chosen])
        by_snr.set(xlabel="SNR (dB)", ylabel="Accuracy (%)")
        by_length.set(xlabel="Complex symbols")
        log_axis(by_length)


def describe(workload: Workload, right: Floats, cells: list[Cell]) -> str:
    """The verdict, from the images that are `right` with no channel, and the `cells` with one."""
    first, lengths = cells[0], _some_lengths(cells)
    accuracy, low, high = mean_interval(right, 1, workload.groups)
    lines = [
        f"On {first.images:,} test images"
        + f" in {first.groups:,} groups" * (first.groups < first.images)
        + f", accuracy with no channel is {accuracy:.2%} (95% interval {low:.1%} to {high:.1%}).",
        describe_classes(by_class(workload, right)),
    ]
    differ = any(abs(cell.accuracy - cell.balanced_accuracy) > 0.005 for cell in cells)
    for measure in ("accuracy", "balanced_accuracy")[: 1 + differ]:
        lines.append(f"{measure.replace('_', ' ').capitalize()} over AWGN:")
        lines.append(" symbols" + "".join(f"{symbols:>8}" for symbols in lengths))
        for snr_db in dict.fromkeys(cell.snr_db for cell in cells):
            row = (cell for cell in cells if cell.snr_db == snr_db and cell.symbols in lengths)
            lines.append(f"{snr_db:>5g} dB" + "".join(f"{getattr(c, measure):>8.2%}" for c in row))
    return "\n".join(lines)


def parse_arguments() -> argparse.Namespace:
    parser = command_parser("training.evaluate", __doc__)
    add = parser.add_argument
    add(
        "--model",
        required=True,
        help="a shipped model (fashion, cifar10, stl10) or a bundle's folder",
    )
    add("--data", help="a named data set or a folder of labelled images (default: the model's own)")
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
    add("--seed", type=between(int, 0, 2**32), default=1, help="for the noise (default: 1)")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    if arguments.out:
        check_unused(arguments.out.resolve())
    workload = Workload(arguments.model, arguments.data)
    workload.images.verify()
    for note in workload.notes:
        print(note)
    from training.features import extract_features  # imports torch

    model, snrs_db = SensorModel(workload.bundle), sorted(set(arguments.snr_db))
    features = extract_features(model.backbone, workload.pixels, len(workload))
    cells = evaluate(workload, snrs_db, arguments.draws, arguments.seed, features)
    right = right_without_channel(model, features, workload.labels)
    out = arguments.out or new_folder(Path("runs"), "evaluation")
    out.mkdir(parents=True, exist_ok=True)
    check_unused(out)  # again, since another evaluation may have finished meanwhile
    write_cells(cells, out / "accuracy.csv")
    plot(cells, [out / f"accuracy.{kind}" for kind in ("png", "pdf", "svg")])
    print(describe(workload, right, cells), f"Results: {out}", sep="\n")


if __name__ == "__main__":
    run_command(main)
