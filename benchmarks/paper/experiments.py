"""One data set's measurements. Each table is kept beside the model, so that a kill loses little."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pandas
import torch

from benchmarks.bench import write_table
from benchmarks.paper import heads
from benchmarks.paper.heads import Head
from shared import bundle as files
from shared.bundle import Bundle
from shared.data.workload import Workload
from shared.inference import SensorModel
from shared.networks.loading import load_decoder
from shared.networks.paper import RATES
from shared.signals import Floats, at_snr
from shared.statistics import mean_interval
from training.classifier import Classifier
from training.evaluate import DRAWS, evaluate
from training.features import extract_features
from training.measure import Trial
from training.pipeline import open_work, train
from training.recipes.paper import Moments, Paper, PaperSettings

SNRS_DB = [float(snr_db) for snr_db in range(-20, 26, 5)]
TARGETS = (0.90, 0.92, 0.93, 0.94)
ABLATION_SEEDS = 3
Rows = Iterator[dict[str, Any]]

_MEMORY_PROBE = """
import sys, numpy, psutil
from shared.bundle import Bundle
from shared.inference import SensorModel
model, before = SensorModel(Bundle(sys.argv[1])), psutil.Process().memory_info().rss
size = model.bundle.manifest.image_size
model.encode(model.features(numpy.zeros((size, size, 3), "u1"))[None], numpy.zeros(1))
print(psutil.Process().memory_info().rss - before)
"""


def _accuracy(right: Floats, draws: int = 1) -> dict[str, float]:
    names = ("accuracy", "accuracy_low", "accuracy_high")
    return dict(zip(names, mean_interval(right, draws), strict=True))


def measure_shipped(name: str, data: str, out: Path) -> None:
    """The shipped model of that name, over the same SNRs as the paper's."""
    cells = evaluate(Workload(name, data), SNRS_DB, DRAWS, 1)
    write_table(out / "compact.csv", [cell._asdict() for cell in cells])


class Reproduction:
    def __init__(self, shipped: str, data: str, recipe: Paper, folder: Path, out: Path) -> None:
        self._shipped, self._data, self._recipe = shipped, data, recipe
        self._folder, self._out = folder, out
        if not (folder / files.MANIFEST).exists():
            train(data, folder, recipe, keep_work=True)
        self._workload = Workload(str(folder), data)
        self._bundle, self._model = self._workload.bundle, SensorModel(self._workload.bundle)
        self._labels = torch.from_numpy(self._workload.labels)

    def measure(self) -> None:
        kept = self._folder / "work" / "tables"
        kept.mkdir(parents=True, exist_ok=True)
        for step in (
            *(self.paper, self.heads, self.least_cr),
            *(self.channels, self.prenet, self.complexity),
        ):
            if not (path := kept / f"{step.__name__}.csv").exists():
                write_table(path, list(step()))
            shutil.copy(path, self._out)

    @cached_property
    def _features(self) -> Floats:
        workload, cache = self._workload, self._folder / "work" / "test-features"
        return extract_features(self._model.backbone, workload.pixels, len(workload), cache)

    @cached_property
    def _encoded(self) -> Classifier:
        corpus = self._recipe.read(self._data)
        return self._recipe.classifier(corpus, open_work(self._folder, corpus, self._recipe))

    @cached_property
    def _clean(self) -> torch.nn.Linear:
        return self._encoded.head

    @cached_property
    def _test(self) -> Moments:
        return Moments.of(torch.from_numpy(self._features))

    @cached_property
    def _heads(self) -> dict[tuple[str, float], Head]:
        """By method, and by its seed, training SNR or training CR."""
        moments, labels = Moments.of(self._encoded.features), self._encoded.labels
        plans: dict[tuple[str, float], tuple[PaperSettings, int]] = {}
        for name, settings in heads.ABLATIONS.items():
            plans |= {(name, seed): (settings, seed) for seed in range(ABLATION_SEEDS)}
        for snr_db in heads.TRAINING_SNRS_DB:
            plans["SC-AIT by SNR", snr_db] = heads.sc_ait_for_snr(moments.means.shape[1], snr_db), 0
        for rate in heads.TRAINING_RATES:
            plans["SC-AIT by CR", rate] = (
                heads.sc_ait_for_rate(self._clean, moments, labels, rate),
                0,
            )
        return {key: Head.train(self._clean, moments, labels, *plan) for key, plan in plans.items()}

    def paper(self) -> Rows:
        return (cell._asdict() for cell in evaluate(self._workload, SNRS_DB, 1, 1, self._features))

    def heads(self) -> Rows:
        for (method, variant), head in self._heads.items():
            rates = {"SC-AIT by SNR": [1.0], "SC-AIT by CR": [variant]}.get(
                method, [*heads.TRAINING_RATES, 1.0]
            )
            for snr_db in SNRS_DB:
                for rate in rates:
                    yield (
                        {"method": method, "variant": variant, "snr_db": snr_db, "cr": rate}
                        | _accuracy(head.right(self._test, self._labels, snr_db, rate))
                        | {"training_s": head.training_s}
                    )

    def least_cr(self) -> Rows:
        """Eq. 9: chosen on the held-out images, and scored on the test images."""
        held = Moments.of(self._encoded.held_features), self._encoded.held_labels
        choices = {
            "SSAC": [(rate, self._heads["SSAC", 0]) for rate in RATES],
            "SC-AIT": [
                *((rate, self._heads["SC-AIT by CR", rate]) for rate in heads.TRAINING_RATES),
                (1.0, self._heads["SC-AIT by SNR", 0]),
            ],
        }
        for method, options in choices.items():
            for snr_db in (-15, -10, -5, 0, 10):
                table = [head.right(*held, snr_db, rate).mean() for rate, head in options]
                for target in TARGETS:
                    row: dict[str, Any] = {"method": method, "snr_db": snr_db, "target": target}
                    if max(table) >= target:
                        rate, head = options[int(np.argmax(np.array(table) >= target))]
                        right = head.right(self._test, self._labels, snr_db, rate)
                        row |= {"cr": rate} | _accuracy(right)
                    yield row

    def channels(self) -> Rows:
        with torch.no_grad():
            encoder = self._heads["SSAC", 0].encoder
            parts = torch.from_numpy(self._features).split(500)
            means, deviations = torch.cat([*map(encoder.statistics, parts)]).mean(0).chunk(2)
        for rank, pair in enumerate(zip(means.tolist(), deviations.tolist(), strict=True), 1):
            yield {"rank": rank, "mean": pair[0], "deviation": pair[1]}

    def prenet(self) -> Rows:
        """The squared error of the predicted chance of a right answer, over all CRs."""
        bundle, features = self._bundle, self._features
        decoder = load_decoder(bundle, torch.device("cpu"))
        trial = Trial(
            lambda *inputs: self._model.encode(*inputs)[0],
            *(decoder, bundle.lengths, features, self._workload.labels),
        )
        parts = np.array_split(features, 20)
        chances = np.concatenate([self._model.encode(f, np.zeros(len(f)))[1] for f in parts])
        for snr_db in SNRS_DB:
            right = trial.outcomes(snr_db, 1, 1)
            predicted = at_snr(chances.swapaxes(0, 1), snr_db).clip(0, 1)
            tabled = at_snr(bundle.table.with_pilots(0), snr_db)
            losses = {"prenet": predicted - right, "table": tabled - right}
            yield {"snr_db": snr_db} | {name: np.mean(error**2) for name, error in losses.items()}

    def complexity(self) -> Rows:
        for name, bundle in (("paper", self._bundle), ("compact", Bundle(self._shipped))):
            graphs = (onnx.load_from_string(bundle.read(f)) for f in (files.BACKBONE, files.CODEC))
            probe = [sys.executable, "-c", _MEMORY_PROBE, str(bundle.folder)]
            clean = pandas.read_csv(self._out / f"{name}.csv").clean_accuracy[0]
            yield {
                "recipe": name,
                "clean_accuracy": clean,
                "training_images": bundle.manifest.training["images"],
                "macs": bundle.manifest.backbone_macs + bundle.manifest.codec_macs,
                "parameters": sum(
                    int(np.prod(t.dims)) for g in graphs for t in g.graph.initializer
                ),
                "memory_mb": int(subprocess.check_output(probe)) / 1e6,
            }
