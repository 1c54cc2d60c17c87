"""From two modules to a figure and a table: python examples/compare_networks.py [DATA MODEL]"""

import sys

from my_networks import LENGTHS, trained

import ssac

data, shipped = sys.argv[1:] or ("cifar10", "cifar10-split")
mine = ssac.adopt(*trained(data), data=data, out="models/mine", lengths=LENGTHS)
camera = {"name": "camera", "link": {"kind": "constant", "snr_db": 10}}
targets = {"policy.target_accuracy": [0.5, 0.58, 0.66, 0.91]}
study = {
    "scenario": {"model": shipped, "data": data, "duration_s": 25, "nodes": [camera]},
    "variants": {
        "Mine": {"model": mine, "grid": targets},
        shipped: {"grid": targets},
        "Label": {"scheme": "label", "grid": targets},
        "WebP": {"scheme": "webp", "grid": {"scheme.max_symbols": [192, 384, 768, 1536]}},
    },
    "grid": {"nodes.camera.link.fading": {"AWGN": None, "Rayleigh": "rayleigh"}},
    "compare_at": {"accuracy": 0.6},
}
print(ssac.sweep(study, "runs/mine").costs.iloc[:, :6].to_string())  # also .tex and .pdf files
