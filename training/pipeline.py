"""From a folder of images to a calibrated bundle. Slow stages are kept in `work/` and resume."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import save
from torch import Tensor, nn

from shared import bundle as files
from shared.bundle import Bundle, Manifest, checksum
from shared.errors import InputError
from shared.inference import Graph, pool
from shared.networks.codec import Decoder, Encoder
from shared.networks.loading import choose_device
from shared.networks.paper import kept_pairs
from shared.signals import LENGTHS, Floats, Symbols
from training.backbones import load_backbone
from training.calibrate import fit_prenet, measure_table
from training.corpus import Corpus, read_corpus
from training.export import export_backbone, export_codec
from training.features import extract_features
from training.finetune import Tuning, finetune
from training.head import fit_head
from training.measure import Trial
from training.recipes.compact import train_compact
from training.recipes.paper import Moments, PaperSettings, train_paper
from training.settings import SMALL, Settings

# The head and the codec gain nothing from more images than this. The paper also used 5,000.
CODEC_IMAGES, CODEC_IMAGES_PER_CLASS = 5000, 100
CLAIM, CHECKPOINT, FEATURES = "settings.json", "backbone.safetensors", "features"
CLAIM_KEYS = (
    "recipe",
    "backbone",
    "weights",
    "resolution",
    "epochs",
    "learning_rate",
    "mirror",
    "seed",
)


@dataclass
class Encoded:
    """The backbone's graph, and its features for the codec's training and calibration images."""

    graph: bytes
    macs: int
    features: Tensor
    labels: Tensor
    held_features: Tensor
    held_labels: Tensor

    def fit_head(self, classes: int) -> nn.Linear:
        pooled, held = (
            torch.from_numpy(pool(f.numpy())) for f in (self.features, self.held_features)
        )
        return fit_head(pooled, self.labels, held, self.held_labels, classes)


def train(data: str, out: Path, settings: Settings, keep_work: bool = False) -> Bundle:
    out = out.resolve()
    _check_out(out)
    corpus = read_corpus(data, settings.resolution, settings.seed)
    print(
        f"{len(corpus.classes)} classes: {len(corpus.train):,} images to train on, "
        f"{len(corpus.validation):,} held out for calibration",
        flush=True,
    )
    _check_out(out)  # again, since reading the images can take minutes
    encoded = encode_corpus(corpus, settings, out / "work")
    write_bundle(corpus, encoded, settings, out)
    if not keep_work:
        _clear(out / "work")
    return Bundle(str(out))


def _check_out(out: Path) -> None:
    if (out / files.MANIFEST).exists():
        raise InputError(f"{out} already holds a finished model. Choose another --out.")
    if out.exists() and (out.is_file() or any(out.iterdir())) and not _read_claim(out / "work"):
        raise InputError(
            f"{out} exists, and is neither an empty folder nor unfinished training. "
            "Choose another --out."
        )


def _clear(work: Path) -> None:
    """Remove what training wrote. Anything else stays, with the folders that hold it."""
    for path in (*work.glob(f"{FEATURES}/[0-9]*.npy"), work / CHECKPOINT, work / CLAIM):
        path.unlink(missing_ok=True)
    for folder in (work / FEATURES, work):
        with suppress(OSError):
            folder.rmdir()


def encode_corpus(corpus: Corpus, settings: Settings, work: Path) -> Encoded:
    """Tune and export the backbone, and run it over the images that the codec needs."""
    device = choose_device(settings.device)
    torch.manual_seed(settings.seed)
    backbone = load_backbone(
        settings.backbone,
        settings.resolution,
        corpus.pixels.shape[3],
        Path(settings.weights) if settings.weights else None,
        pooled=settings.recipe != "paper",
    )
    _claim(work, corpus, settings)
    if settings.epochs:
        pretrained = settings.backbone != SMALL
        batch = 32 if settings.recipe == "paper" else 64
        tuning = Tuning(
            settings.epochs,
            settings.learning_rate,
            pretrained,
            settings.mirror,
            settings.seed,
            batch,
        )
        finetune(backbone, corpus, tuning, work / CHECKPOINT, device)
    graph, macs = export_backbone(backbone, torch.from_numpy(corpus.pixels))

    most = max(CODEC_IMAGES, CODEC_IMAGES_PER_CLASS * len(corpus.classes))
    sample = np.random.default_rng(settings.seed).permutation(corpus.train)[:most]
    chosen = np.concatenate([sample, corpus.validation])
    features = extract_features(
        Graph(graph, work), lambda i: corpus.pixels[chosen[i]], len(chosen), work / FEATURES
    )
    train_features, held_features = torch.from_numpy(features).tensor_split([len(sample)])
    labels, held_labels = torch.from_numpy(corpus.labels[chosen]).tensor_split([len(sample)])
    return Encoded(graph, macs, train_features, labels, held_features, held_labels)


def _read_claim(work: Path) -> dict[str, Any]:
    """The settings that training began with in `work`. Empty if the folder is not training's."""
    try:
        claim = json.loads((work / CLAIM).read_text())
        return {key: claim[key] for key in (*CLAIM_KEYS, "images")}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _claim(work: Path, corpus: Corpus, settings: Settings) -> None:
    """Resume only what was begun with the same images and backbone settings."""
    mine = {key: getattr(settings, key) for key in CLAIM_KEYS}
    mine["images"] = checksum(corpus.digests.tobytes() + corpus.labels.tobytes())[:16]
    path = work / CLAIM
    if not path.exists():
        work.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(mine))
    theirs = _read_claim(work)
    if changed := [f"{key} was {theirs.get(key)}" for key in mine if theirs.get(key) != mine[key]]:
        raise InputError(
            f"{work.parent} holds unfinished training with other settings ({', '.join(changed)}). "
            "Repeat the earlier command to resume it, or choose another --out."
        )


def _train_codec(
    head: nn.Linear, encoded: Encoded, settings: Settings
) -> tuple[Encoder, Decoder, list[int]]:
    if settings.recipe == "compact":
        return *train_compact(head, encoded.features, settings.codec_steps), LENGTHS
    moments = Moments.of(encoded.features)
    lengths = [pairs * moments.area for pairs in kept_pairs(head.in_features)]
    return *train_paper(head, moments, encoded.labels, PaperSettings()), lengths


def torch_trial(
    encoder: Encoder, decoder: Decoder, lengths: list[int], features: Tensor, labels: Tensor
) -> Trial:
    """A trial of a codec that has not been exported yet."""

    @torch.no_grad()
    def encode(features: Floats, snr_db: Floats) -> Symbols:
        code = encoder(torch.from_numpy(features), torch.from_numpy(snr_db).float())
        return np.asarray(torch.view_as_complex(code.contiguous()))

    return Trial(encode, decoder, lengths, features.numpy(), labels.numpy())


def write_bundle(corpus: Corpus, encoded: Encoded, settings: Settings, out: Path) -> None:
    """Train and calibrate the codec. The manifest is written last, and marks the bundle whole."""
    torch.manual_seed(settings.seed)
    head = encoded.fit_head(len(corpus.classes))
    encoder, decoder, lengths = _train_codec(head, encoded, settings)
    guesses = head(torch.from_numpy(pool(encoded.held_features.numpy()))).argmax(1)
    clean_accuracy = float((guesses == encoded.held_labels).float().mean())
    trial = torch_trial(encoder, decoder, lengths, encoded.held_features, encoded.held_labels)
    table, outcomes = measure_table(trial, clean_accuracy, settings.seed)
    with torch.no_grad():
        statistics = encoder.statistics(encoded.held_features)
    prenet = fit_prenet(statistics, torch.from_numpy(outcomes), table)
    codec, codec_macs = export_codec(encoder, prenet, encoded.held_features)

    seen = {"trained": corpus.digests[corpus.train], "held_out": corpus.digests[corpus.validation]}
    contents = {
        files.BACKBONE: encoded.graph,
        files.CODEC: codec,
        files.DECODER: _serialise(decoder),
        files.HEAD: _serialise(head),
        files.SEEN: save(seen),
        files.TABLE: table.model_dump_json().encode(),
    }
    private = ("name", "run_data", "weights", "device")
    manifest = Manifest(
        name=settings.name,
        recipe=settings.recipe,
        classes=corpus.classes,
        image_size=corpus.pixels.shape[1],
        image_channels=1 if corpus.pixels.shape[3] == 1 else 3,
        lengths=lengths,
        backbone_macs=encoded.macs,
        codec_macs=codec_macs,
        run_data=settings.run_data,
        training={k: v for k, v in asdict(settings).items() if k not in private}
        | {"images": len(corpus.train)},
        checksums={name: checksum(content) for name, content in contents.items()},
    )
    contents[files.MANIFEST] = manifest.model_dump_json(indent=1).encode() + b"\n"
    for name, content in contents.items():
        (out / "partial").write_bytes(content)
        (out / "partial").replace(out / name)


def _serialise(network: nn.Module) -> bytes:
    return save({name: value.numpy() for name, value in network.state_dict().items()})
