"""From an encoder and a decoder to a calibrated bundle."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import save
from scipy.optimize import linear_sum_assignment
from torch import nn

from shared import bundle as files
from shared.adopted import BATCH, DESIGN, Design, Networks
from shared.bundle import MAX_SYMBOLS, Bundle, Manifest
from shared.data.datasets import match_classes
from shared.errors import InputError
from shared.images import prepare
from shared.inference import Graph
from shared.shipped import NAMED
from shared.signals import SNR_GRID_DB
from training.adopt.calibration import calibrate, choose_gains
from training.adopt.graphs import CheckedPair
from training.adopt.images import hold_out
from training.adopt.scaling import check_scaling
from training.adopt.trial import Trial
from training.export import check_exporter
from training.pipeline import write_bundle

RECIPE, MOST_LENGTHS = "adopted", 64
Modules = nn.Module | Sequence[nn.Module]


def adopt(
    encoder: Modules,
    decoder: Modules,
    data: str,
    out: Path,
    lengths: int | Sequence[int] | None = None,
    image_size: int = 32,
    image_channels: int | None = None,
    classes: Sequence[str] | None = None,
    seed: int = 0,
) -> Bundle:
    """See `ssac.adopt`. It seeds torch's generator."""
    check_exporter()
    torch.manual_seed(seed)
    earlier = _earlier_files(out := out.resolve())
    pairs, channels = _checked(encoder, decoder, image_size, image_channels)
    sent, logits = _lengths(lengths, [pair.width for pair in pairs]), pairs[0].classes
    held = hold_out(data, logits > 0, seed)
    names = list(classes or held.classes) if logits else []
    if len(set(names)) != logits or len(names) != logits or logits == 1:
        raise InputError(
            f"the decoder gave [batch, {logits}] logits. Expected "
            f"[batch, {max(2, len(set(names)))}] for the classes {', '.join(names[:12])}. "
            "Give `classes` if it knows others."
        )
    labels = match_classes(held.images, names)[held.chosen]
    notes = dict.fromkeys(note for pair in pairs for note in pair.notes)
    print(*notes, held.account, sep="\n", flush=True)
    with ThreadPoolExecutor(4) as pool:
        images = pool.map(held.images.image, held.chosen)
        pixels = np.array([prepare(image, image_size, channels) for image in images])

    exported = [pair.export() for pair in pairs]
    contents: dict[str, bytes] = {}
    for index, each in enumerate(exported):
        contents |= {f"encoder-{index}.onnx": each.encoder, f"decoder-{index}.onnx": each.decoder}
    design = Design(
        pairs=[each.pair for each in exported],
        lengths=sent,
        classifies=logits > 0,
        rebuilds=pairs[0].rebuilds,
        gains=[1.0] * len(sent),
    )
    trial = Trial(Networks(design, lambda name: Graph(contents[name], out)), pixels, labels, seed)
    powers = choose_gains(trial)
    if logits:
        _check_order(trial, names)
    check_scaling(pairs[-1], trial)
    tables, prenets, papr_db = calibrate(trial)
    if tables[1:]:
        contents[files.PSNR_TABLE] = tables[1].model_dump_json().encode()
    contents |= prenets | {
        DESIGN: design.model_dump_json(warnings=False).encode(),
        files.SEEN: save(held.seen),
    }
    longest = design.pairs[-1]
    manifest = Manifest(
        name=out.name,
        recipe=RECIPE,
        classes=names,
        image_size=image_size,
        image_channels=1 if channels == 1 else 3,
        lengths=sent,
        backbone_macs=longest.encoder_macs + longest.decoder_macs,
        codec_macs=longest.encoder_macs,
        run_data=data if data in NAMED else str(Path(data).resolve()),
        training={
            "seed": seed,
            "images": len(pixels),
            "encoder_power": np.round(powers, 4).tolist(),
            "papr_db": np.round(papr_db, 2).tolist(),
        },
        checksums={},
    )
    _earlier_files(out)  # again, since calibration takes a while
    out.mkdir(parents=True, exist_ok=True)
    write_bundle(manifest, tables[0], contents, out)
    bundle = Bundle(str(out))
    for name in earlier.difference(bundle.manifest.checksums):
        (out / name).unlink(missing_ok=True)
    return bundle


def _earlier_files(out: Path) -> set[str]:
    """An adopted bundle may be replaced, since its networks are the user's to make it again."""
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return set()
    if (out / files.MANIFEST).exists() and (old := Bundle(str(out)).manifest).recipe == RECIPE:
        return {path.name for path in out.iterdir()}.intersection(old.checksums)
    raise InputError(f"{out} exists, and is neither empty nor an adopted model. Choose another.")


def _checked(
    encoder: Modules, decoder: Modules, size: int, channels: int | None
) -> tuple[list[CheckedPair], int]:
    """The pairs by rising width, and their images' channels: 3 unless only 1 will do."""
    encoders, decoders = (
        list[Any](given) if isinstance(given, list | tuple | nn.ModuleList) else [given]
        for given in (encoder, decoder)
    )
    if not 0 < len(encoders) == len(decoders):
        raise InputError(f"give a decoder for each encoder: {len(decoders)} for {len(encoders)}.")
    if channels not in (None, 1, 3) or not 1 <= size <= 4096:
        raise InputError("image_channels must be 1 or 3, and image_size from 1 to 4,096.")
    faults = []
    for count in [channels] if channels else [3, 1]:
        shades = torch.rand(2 * BATCH, 1, 1, count) * torch.rand(2 * BATCH, size, size, count)
        pixels = (255 * shades).byte().numpy()
        try:
            pairs = list(map(partial(CheckedPair, pixels=pixels), encoders, decoders))
        except InputError as fault:
            faults.append(fault)
            continue
        if len({(pair.classes, pair.rebuilds) for pair in pairs}) > 1:
            raise InputError("the decoders must all give the same classes, or pictures, or both.")
        return sorted(pairs, key=lambda pair: pair.width), count
    raise next((f for f in faults if not str(f).startswith("the encoder failed")), faults[0])


def _lengths(given: int | Sequence[int] | None, widths: list[int]) -> list[int]:
    wanted = np.unique(widths if given is None else given).tolist()
    if len(widths) > 1 and wanted != widths:
        raise InputError(
            f"each of several models must send all its symbols, and a number that no other does. "
            f"The encoders give {widths}, and the lengths are {wanted}."
        )
    whole = all(isinstance(length, int) and length > 0 for length in wanted)
    if not (
        whole and 0 < len(wanted) <= MOST_LENGTHS and wanted[-1] <= min(widths[-1], MAX_SYMBOLS)
    ):
        raise InputError(
            f"lengths must be up to {MOST_LENGTHS} whole numbers of complex symbols, from 1 to the "
            f"{min(widths[-1], MAX_SYMBOLS):,} that the encoder gives. Found {given}."
        )
    return list(wanted)


def _check_order(trial: Trial, names: list[str]) -> None:
    """Logits in another order than the classes' would pass for a bad model."""
    counts = np.zeros((len(names), len(names)))
    for rows in trial.chunks():
        logits = np.asarray(trial.networks.without_channel(trial.pixels[rows]).logits)
        np.add.at(counts, (logits.argmax(1), trial.labels[rows]), 1)
    order = linear_sum_assignment(counts, maximize=True)
    best, own, total = counts[order].sum(), counts.trace(), counts.sum()
    if best > (total + counts.sum(0).max()) / 2 and best - own > 4 * np.sqrt(total):
        raise InputError(
            f"the decoder is right on {own / total:.0%} of the images if its logits are in the "
            f"order {names}, but on {best / total:.0%} with "
            f"classes={[names[label] for label in order[1]]}. Give that, if it is so."
        )


def describe(bundle: Bundle) -> str:
    """What calibration found, in words."""
    design, facts = Design.model_validate_json(bundle.read(DESIGN)), bundle.manifest.training
    count = len(bundle.lengths)
    columns = sorted({round(place * (count - 1) / 7) for place in range(8)})

    def line(title: str, values: Sequence[float], spelling: str) -> str:
        return f"{title:<30}" + "".join(f"{values[column]:>9{spelling}}" for column in columns)

    macs = [design.pairs[design.pair_of(column)].encoder_macs / 1e6 for column in range(count)]
    lines = [
        line("Complex symbols", bundle.lengths, "d"),
        line("Encoder's operations (M)", macs, ".2f"),
    ]
    lines.append(line("Encoder's power (sent at 1)", facts["encoder_power"], ".3g"))
    lines.append(line("Power given to the decoder", np.square(design.gains).tolist(), ".3g"))
    lines.append(line("Peak-to-average power (dB)", facts["papr_db"], ".1f"))
    for table in bundle.tables:
        words, unit, spelling = (
            ("PSNR (dB)", files.PSNR_UNIT_DB, ".2f") if table.in_db else ("Accuracy", 1, ".1%")
        )
        for snr_db in (-5, 0, 10, 20):
            row = unit * table.with_pilots(0)[int(snr_db - SNR_GRID_DB[0])]
            lines.append(line(f"{words} at {snr_db} dB", row.tolist(), spelling))
    return "\n".join(lines)
