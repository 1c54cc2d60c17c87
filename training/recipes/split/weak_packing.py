"""Calibrate a split model's code for weak links, and make its files."""

from pathlib import Path

import numpy as np
from safetensors.numpy import load, save

from shared.bundle import BACKBONE, CODEC, DECODER
from shared.images import Pixels
from shared.inference import Graph
from shared.networks.edge import EdgeNetworks
from shared.split.calibration import CALIBRATION, COURSES, WEAK, Calibration
from shared.split.frames import Framer
from training.calibrate import label_code_for
from training.corpus import Indices
from training.recipes.split.calibrate import calibrate_features
from training.recipes.split.codec import Codec
from training.recipes.split.courses import follow
from training.recipes.split.packing import calibration_frames, export_encoder, serialise_halved
from training.recipes.split.trial import Link, odds_by, one_by_one


def weak_files(
    codec: Codec,
    edge: EdgeNetworks,
    files: dict[str, bytes],
    pixels: Pixels,
    labels: Indices,
    effort: float,
    seed: int,
) -> dict[str, bytes]:
    """What `codec` adds to a bundle's `files`, by the held-out `pixels` and their `labels`."""
    encoder, chances = export_encoder(codec, pixels), odds_by(files[BACKBONE], pixels)
    code, frames = label_code_for(chances.shape[1], len(labels)), calibration_frames(labels, effort)
    networks, encode = edge.with_decoder(codec.decoder.half().float()), Graph(encoder, Path())
    link = Link(
        Framer(pixels.shape[1], code), networks, one_by_one(encode), pixels.__getitem__, chances
    )
    psnr_db, route = calibrate_features(link, labels, code, frames, np.random.default_rng(seed))
    fitted = Calibration.from_tensors(load(files[CALIBRATION]))
    fitted = fitted._replace(psnr_db=psnr_db, features=route)
    return {
        WEAK + CODEC: encoder,
        WEAK + DECODER: serialise_halved(codec.decoder),
        WEAK + CALIBRATION: save(fitted.tensors()),
        WEAK + COURSES: save(follow(link, fitted, labels, frames, seed)._asdict()),
    }
