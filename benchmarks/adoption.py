"""Three networks score here as in their own plain loop, and how long each way takes.

Writes adoption.csv. `largest_z` is the largest gap in any of 64 cells, in paired standard errors,
where chance alone gives about 2.5. Times are the processor's, on one thread.
"""

import time
from typing import Any

import numpy as np
import torch

import ssac
from benchmarks import networks
from benchmarks.bench import parser_for, write_table
from shared.data.datasets import match_classes, open_images
from shared.data.workload import Workload
from shared.errors import run_command
from shared.images import prepare
from training.evaluate import SNRS_DB, assess

TRAINING_IMAGES, STEPS = 10_000, 1000


def _tensor(pixels: Any) -> torch.Tensor:
    return torch.tensor(np.array(list(pixels))).permute(0, 3, 1, 2).contiguous() / 255


def main() -> None:
    parser = parser_for("benchmarks.adoption", __doc__)
    parser.set_defaults(data="cifar10")
    arguments, rows = parser.parse_args(), []
    torch.set_num_threads(1)
    source = open_images(arguments.data, "train")
    chosen = np.linspace(0, len(source) - 1, TRAINING_IMAGES).astype(int)
    images = _tensor(prepare(source.image(index), 32, 3) for index in chosen)
    labels = torch.tensor(match_classes(source, sorted(source.classes))[chosen])
    for build in (networks.classifier, networks.autoencoder, networks.transformer):
        pair, began = networks.train(build, images, labels, STEPS), time.process_time()
        out = ssac.adopt(*pair, arguments.data, arguments.work / build.__name__, networks.LENGTHS)
        adopted, workload = time.process_time(), Workload(str(out), None)
        ours, assessed = assess(workload, list(SNRS_DB), 1, 1), time.process_time()
        tests = _tensor(map(workload.pixels, range(len(workload)))), torch.tensor(workload.labels)
        theirs = networks.plain_loop(pair, *tests, SNRS_DB, networks.LENGTHS)
        times = np.diff([began, adopted, assessed, time.process_time()])
        for measure, here, there in zip(("accuracy", "psnr_db"), ours[1:3], theirs, strict=True):
            if not np.isnan(there).all():
                gaps = here - there
                rows.append(
                    {"network": build.__name__, "measure": measure, "images": len(gaps)}
                    | {"here": here.mean(), "plain": there.mean()}
                    | {"largest_gap": np.abs(gaps.mean(0)).max()}
                    | {"largest_z": np.abs(gaps.mean(0) / gaps.std(0)).max() * len(gaps) ** 0.5}
                    | dict(zip(("adopt_s", "evaluate_s", "plain_s"), times, strict=True))
                )
        write_table(arguments.out / "adoption.csv", rows)


if __name__ == "__main__":
    run_command(main)
