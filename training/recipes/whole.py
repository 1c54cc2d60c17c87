"""The base of recipes whose sensor runs a classifier's whole backbone, and then a small codec."""

from abc import abstractmethod
from dataclasses import asdict, dataclass

import numpy as np
import torch
from safetensors.numpy import save
from torch import Tensor

from shared import bundle as files
from shared.arguments import between
from shared.bundle import Table
from shared.codebook import Codebook
from shared.inference import pool
from shared.networks.classifiers import SMALL
from shared.networks.codec import Decoder, Encoder
from shared.networks.loading import choose_device
from shared.signals import Floats, Symbols
from training.calibrate import fit_prenet, measure_table
from training.classifier import Classifier, Plan, fit_classifier
from training.corpus import Corpus
from training.export import export_codec
from training.measure import Trial
from training.recipes import Product, Recipe, option, serialise
from training.work import Work


@dataclass(frozen=True, kw_only=True)
class WholeBackbone(Recipe):
    """Fit a classifier, train a codec on its features, and calibrate that on held-out images."""

    backbone: str | None = option(None, f"a timm model, or {SMALL} for no download")
    weights: str | None = option(
        None, "the backbone's .safetensors file, in place of the model hub", stored=False
    )
    resolution: int | None = option(None, "pixels a side", type=between(int, 16, 1024))
    epochs: float | None = option(None, "0 keeps the backbone frozen", type=between(float, 0, 1e4))
    learning_rate: float | None = option(
        None, "the backbone's peak rate", type=between(float, 1e-8, 1)
    )
    mirror: bool = option(
        False, "train on mirrored images too, if labels allow it", action="store_true"
    )

    def plan(self, usual: Plan) -> Plan:
        """`usual`, but for the options that were given."""
        given = {key: value for key, value in vars(self).items() if value is not None}
        return Plan(**{key: given.get(key, value) for key, value in asdict(usual).items()})

    @abstractmethod
    def classifier(self, corpus: Corpus, work: Work) -> Classifier:
        """The classifier whose features are to be coded. See `fit`."""

    def fit(self, corpus: Corpus, plans: list[Plan], work: Work) -> Classifier:
        """The classifier by the best of `plans`."""
        return fit_classifier(corpus, plans, self.seed, choose_device(self.device), work)

    @abstractmethod
    def codec(self, classifier: Classifier) -> tuple[Encoder, Decoder | Codebook, list[int]]:
        """A trained codec, and its lengths in symbols."""

    def build(self, corpus: Corpus, work: Work) -> Product:
        fitted = self.classifier(corpus, work)
        torch.manual_seed(self.seed)
        encoder, decoder, lengths = self.codec(fitted)
        features, labels = fitted.held_features, fitted.held_labels
        guesses = fitted.head(torch.from_numpy(pool(features.numpy()))).argmax(1)
        clean_accuracy = float((guesses == labels).float().mean())
        trial = torch_trial(encoder, decoder, lengths, features, labels)
        contents, table, codec_macs = calibrate_codec(encoder, trial, clean_accuracy, self.seed)
        contents |= {files.BACKBONE: fitted.graph, files.HEAD: serialise(fitted.head)}
        facts = {k: v for k, v in asdict(fitted.plan).items() if k in self.options("stored")}
        return Product(
            fitted.corpus,
            contents,
            table,
            lengths,
            fitted.macs,
            codec_macs,
            fitted.held,
            guesses.numpy(),
            facts | {"images": fitted.learnt_from, "folds": fitted.folds},
        )


def calibrate_codec(
    encoder: Encoder, trial: Trial, clean_accuracy: float, seed: int
) -> tuple[dict[str, bytes], Table, int]:
    """A codec's files with Pre-Net, table and operations, from a trial on held-out images."""
    table, outcomes = measure_table(trial, clean_accuracy, seed)
    features, decoder = torch.from_numpy(trial.features), trial.decoder
    with torch.no_grad():
        statistics = encoder.statistics(features)
    prenet = fit_prenet(statistics, torch.from_numpy(outcomes), table)
    codec, macs = export_codec(encoder, prenet, features)
    weights = save(decoder.tensors()) if isinstance(decoder, Codebook) else serialise(decoder)
    return {files.CODEC: codec, files.DECODER: weights}, table, macs


def torch_trial(
    encoder: Encoder,
    decoder: Decoder | Codebook,
    lengths: list[int],
    features: Tensor,
    labels: Tensor,
) -> Trial:
    """A trial of a codec that has not been exported yet."""

    @torch.no_grad()
    def encode(features: Floats, snr_db: Floats) -> Symbols:
        code = encoder(torch.from_numpy(features), torch.from_numpy(snr_db).float())
        return np.asarray(torch.view_as_complex(code.contiguous()))

    return Trial(encode, decoder, lengths, features.numpy(), labels.numpy())
