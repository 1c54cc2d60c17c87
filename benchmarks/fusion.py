"""Fusion against its rivals, in all channel uses at equal accuracy.

`quadrants` writes fusion.csv, `fading` fusion-fading.csv, `dead` fusion-dead.csv, and `objects`,
which needs --eth80, fusion-eth80.csv. The last two train models.
"""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas

from benchmarks.bench import Bench, parser_for
from shared.bundle import MANIFEST, Bundle
from shared.errors import run_command
from shared.recipes import MESSAGES
from shared.statistics import independent_trials, wilson_interval
from training.corpus import Corpus
from training.pipeline import train
from training.recipes.fusion.recipe import SIZES, Fusion
from training.splitting import deal

EVENTS, FADED_EVENTS, FOLDS = 10_000, 3000, 5
TARGETS = {"semantic": (0.76, 0.8, 0.82, 0.84, 0.85), "label": (0.8,)}
TARGETS["label_and_doubt"] = (0.82,)
DOPPLER_HZ, AGES_S = 10, (0.001, 0.005, 0.01, 0.015, 0.02, 0.03, 0.05)
# Short of four cameras' usual 32 symbols, fewer cameras can beat shorter codes.
FEWER = ([1, 4], [1, 3, 4])
NO_NOISE = {"nodes.camera.link.snr_db": 40}
# On eth80, each count of views is tried from so many random sets of viewpoints.
PLACINGS = 12
Row = dict[str, Any]


def score(frames: Any) -> Row:
    """Accuracy and costs for each event. The interval counts events that show different things."""
    events = frames.groupby(["seed", "event", "group"]).agg(
        {"correct": "first", "channel_uses": "sum", "symbols": "sum", "asked": "sum"}
    )
    groups, accuracy = events.groupby("group").correct, events.correct.mean()
    low, high = wilson_interval(accuracy, independent_trials(groups.sum(), groups.size()))
    costs: Row = events[["symbols", "asked", "channel_uses"]].mean().to_dict()
    return {"accuracy": accuracy, "accuracy_low": low, "accuracy_high": high} | costs


def measure(bench: Bench, events: int, **changes: Any) -> Row:
    """`four_views`, with these changes."""
    return score(bench.frames("four_views", 1, duration_s=events / 10, **changes))


def only(views: list[int]) -> Row:
    """The changes that leave just these cameras."""
    return {"nodes.camera.count": len(views), "nodes.camera.views": views}


def against_turns(rows: list[Row]) -> list[Row]:
    """Add each row's uses as a share of what the best features in turns need for its accuracy."""
    own = [row for row in rows if "turns" in row["fusion"] and row["scheme"] == MESSAGES[0]]
    own.sort(key=lambda row: (row["channel_uses"], -row["accuracy"]))
    levels = np.maximum.accumulate([row["accuracy"] for row in own])
    logs = np.log([row["channel_uses"] for row in own])
    needed = np.exp(np.interp([row["accuracy"] for row in rows], levels, logs, np.nan, np.nan))
    return [r | {"of_turns": r["channel_uses"] / n} for r, n in zip(rows, needed, strict=True)]


def quadrants(bench: Bench, arguments: argparse.Namespace) -> None:
    """Every way and scheme at 0 dB. The single camera is the best on the held-out events."""
    best = 1 + int(np.argmax(Bundle(arguments.model).manifest.training["view_accuracy"]))
    rows: list[Row] = []
    noiseless: list[Row] = []
    for scheme in MESSAGES:
        cases: list[tuple[str, float, Row]] = [
            (kind, size, {"fusion": {"kind": kind, "symbols": size}})
            for kind in ("turns", "air")
            for size in SIZES[kind]
            if scheme == MESSAGES[0] or kind == "air" or 8 <= size <= 16
        ]
        for target in TARGETS[scheme]:
            cases.append(("poll", target, {"fusion": "poll", "policy.target_accuracy": target}))
        cases.append(("one camera", 32, {"fusion.symbols": 32} | only([best])))
        cases.append(("turns, no noise", 8, NO_NOISE))
        if scheme == MESSAGES[0]:
            cases += [("turns", 8, only(views)) for views in FEWER]
            cases += [("turns, no noise", 8, NO_NOISE | only(views)) for views in FEWER]
            cases.append(("poll, no noise", 0.82, NO_NOISE | {"fusion": "poll"}))
        for kind, setting, changes in cases:
            found = measure(bench, EVENTS, scheme=scheme, **changes)
            named = {"fusion": kind, "scheme": scheme, "setting": setting}
            (noiseless if "no noise" in kind else rows).append(named | found)
    bench.write("fusion", against_turns(rows) + against_turns(noiseless))


def fading(bench: Bench, arguments: argparse.Namespace) -> None:
    """`air` against `turns`, which needs no estimate, as the beacon grows old."""
    rows = []
    for kind in ("none", "rician", "rayleigh"):
        spec = None if kind == "none" else {"kind": kind, "doppler_hz": DOPPLER_HZ}
        cases = [("turns", size, AGES_S[0]) for size in SIZES["turns"][:-1]]
        own = []
        for way, size, age_s in cases + [("air", 8, age_s) for age_s in AGES_S]:
            changes = {"nodes.camera.link.fading": spec, "estimate.age_s": age_s}
            found = measure(bench, FADED_EVENTS, fusion={"kind": way, "symbols": size}, **changes)
            named = {"fading": kind, "fusion": way, "scheme": MESSAGES[0], "setting": size}
            own.append(named | {"age_s": age_s if way == "air" else np.nan} | found)
        rows += against_turns(own)
    bench.write("fusion-fading", rows)


def trained(data: str, out: Path, recipe: Fusion) -> str:
    """The model's folder, once it is there."""
    if not (out / MANIFEST).exists():
        train(data, out, recipe)
    return str(out.resolve())


def dead(bench: Bench, arguments: argparse.Namespace) -> None:
    """The fourth camera dead, against the model tuned for the other three, with a new code."""
    link = {"kind": "constant", "snr_db": 0}
    nodes = [
        {"name": "live", "count": 3, "link": link},
        {"name": "dead", "fail_s": 0, "link": link},
    ]
    recipe = Fusion(
        viewpoints="123", start=arguments.model, codes=["semantic-turns-8"], mirror=True
    )
    data = arguments.data or Bundle(arguments.model).manifest.run_data
    model = trained(data, arguments.work / "three-views", recipe)
    three = Bench(argparse.Namespace(**vars(arguments) | {"model": model}))
    rows = [
        {"model": "for four, with one dead"} | measure(bench, EVENTS, nodes=nodes),
        {"model": "for three"} | measure(three, EVENTS, nodes=nodes[:1]),
    ]
    bench.write("fusion-dead", rows)


@dataclass(frozen=True, kw_only=True)
class Folded(Fusion):
    """Leaves one fold of the objects out altogether, and holds a few more out to calibrate on."""

    fold: int = 0

    def read(self, data: str) -> Corpus:
        corpus = super().read(data)
        labels, groups, every = corpus.labels, corpus.groups, np.arange(len(corpus.labels))
        rest = np.setdiff1d(every, deal(labels, groups, every, [1 / FOLDS] * FOLDS, 0)[self.fold])
        taught, held = deal(labels, groups, rest, [7 / 8, 1 / 8], 0)
        return replace(corpus, train=taught, validation=held)


def objects(bench: Bench, arguments: argparse.Namespace) -> None:
    """Accuracy against the number of real viewpoints. Each object is tested in one fold."""
    runs: dict[tuple[str, int], list[Any]] = {}
    for fold in range(FOLDS):
        codes = ["semantic-turns-8", "label-turns-8"]
        recipe = Folded(views="folders", codes=codes, effort=0.5, mirror=True, fold=fold)
        model = trained(arguments.eth80, arguments.work / f"eth80-{fold}", recipe)
        own = Bench(argparse.Namespace(**vars(arguments) | {"model": model, "data": None}))
        names = Bundle(model).manifest.training["viewing"]["names"]
        placings = np.random.default_rng(fold).permuted([names] * PLACINGS, axis=1)
        for scheme in MESSAGES[:2]:
            for count in range(1, 9):
                views = placings[:, :count].ravel().tolist()
                changes = only(views)
                changes |= {"fusion.cameras": count, "scheme": scheme, "duration_s": 3.2}
                runs.setdefault((scheme, count), []).append(own.frames("four_views", 1, **changes))
    rows = [
        {"scheme": scheme, "views": count, "objects": frames.image.nunique()} | score(frames)
        for (scheme, count), parts in runs.items()
        for frames in [pandas.concat(parts)]
    ]
    bench.write("fusion-eth80", rows)


PARTS = {part.__name__: part for part in (quadrants, fading, dead, objects)}


def main() -> None:
    parser = parser_for("benchmarks.fusion", __doc__)
    parser.set_defaults(model="cifar10-views")
    parser.add_argument("--eth80", help="the folder of ETH-80, as CLASS/OBJECT/VIEWPOINT.webp")
    parser.add_argument("--only", nargs="+", choices=PARTS, help="default: all that can run")
    arguments = parser.parse_args()
    if "objects" in (arguments.only or ()) and not arguments.eth80:
        parser.error("objects needs --eth80")
    for name in arguments.only or [name for name in PARTS if name != "objects" or arguments.eth80]:
        PARTS[name](Bench(arguments), arguments)


if __name__ == "__main__":
    run_command(main)
