"""The JPEG curve of the paper's Fig. 6: JPEG, rate-2/3 LDPC and 16-QAM over AWGN.

Writes jpeg.csv. `same_as_no_channel` is the share of frames whose prediction is the classifier's
on the same JPEG file.
"""

import io

import numpy as np
from PIL import Image

from benchmarks.bench import Bench, parser_for
from benchmarks.links import awgn, one_camera
from shared.config.schema.methods import Jpeg
from shared.data.workload import Workload
from shared.errors import run_command
from shared.inference import SensorModel
from shared.schemes.digital import jpeg_file
from ssac.study.tables import estimate, with_interval

SNRS_DB = (0, 8, 8.5, 9, 9.5, 10, 11, 25)
SEEDS, FRAMES = 2, 150
START_OF_SCAN = b"\xff\xda"


def main() -> None:
    arguments = parser_for("benchmarks.jpeg", __doc__).parse_args()
    bench, workload = Bench(arguments), Workload(arguments.model, arguments.data)
    model, scenarios = SensorModel(workload.bundle), [one_camera(awgn(s), FRAMES) for s in SNRS_DB]
    index = {name: place for place, name in enumerate(workload.names)}
    images = bench.frames(scenarios[0], SEEDS, scheme="jpeg").image
    files = [jpeg_file(workload.pixels(index[name]), Jpeg().quality) for name in images]
    decoded = (np.atleast_3d(np.asarray(Image.open(io.BytesIO(file)))) for file in files)
    expected = [
        workload.bundle.classes[model.classify(model.features(p)).argmax()] for p in decoded
    ]
    rows = []
    for snr_db, scenario in zip(SNRS_DB, scenarios, strict=True):
        sums, frames = (f(scenario, SEEDS, scheme="jpeg") for f in (bench.run, bench.frames))
        rows.append(
            {"snr_db": snr_db, "decoded": estimate(sums, "delivered_share").value}
            | with_interval("accuracy", estimate(sums, "accuracy"))
            | {
                "same_as_no_channel": np.mean(frames.prediction.fillna("").to_numpy() == expected),
                "symbols": frames.symbols.mean(),
                "file_bytes": np.mean([len(file) for file in files]),
                "header_bytes": np.mean([file.index(START_OF_SCAN) for file in files]),
            }
        )
    bench.write("jpeg", rows)


if __name__ == "__main__":
    run_command(main)
