"""The `fusion` recipe: one network for every camera, and then a small code for each way to send."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NoReturn

import numpy as np
import torch
from safetensors.numpy import save
from torch import Tensor

from shared.arguments import between
from shared.bundle import BACKBONE, HEAD, SEEN, Bundle, Table
from shared.data.datasets import ImageSet
from shared.data.views import Views
from shared.errors import InputError
from shared.fusion.code import KINDS, messages
from shared.fusion.model import BYTES, code_file
from shared.networks.loading import choose_device
from shared.recipes import MESSAGES
from shared.signals import SNR_GRID_DB
from training.corpus import Corpus, Indices, evened, read_corpus
from training.export import count_macs, export_backbone
from training.recipes import Product, Recipe, option
from training.recipes.fusion.calibration import accuracy_at, calibrate
from training.recipes.fusion.codes import Learner, Shape, train_code
from training.recipes.fusion.trunk import MOST_VIEWS, Events, Trunk, Viewer, summarise, train_viewer
from training.recipes.split.fitting import Schedule
from training.work import Work

START = "start.safetensors"
VIEW_SIDE, MOST_WIDTH = 32, 128
# The symbols in a piece, for each kind of fusion. A polled camera has so many pieces.
SIZES, POLL_PIECES = {"turns": (4, 8, 12, 16, 32), "poll": (8,), "air": (4, 8)}, 3
# A code learns from about so many events: those for training, augmented as often as it takes.
CODE_EVENTS, MOST_COPIES = 40_000, 32
TRUNK_STEPS, TUNING_STEPS, MOST_EPOCHS = 8000, 300, 60
CODE_STEPS, CODE_BATCH = {"turns": 1800, "poll": 1800, "air": 600, BYTES: 600}, 256


@dataclass(frozen=True, kw_only=True)
class Fusion(Recipe):
    """Several cameras see one event, and the edge fuses whichever of their views arrive."""

    kind, example = "fusion", "four_views.yaml"
    views: str = option(
        "2x2",
        "a grid of crops, 'folders' for CLASS/OBJECT/VIEWPOINT.jpg, or a burst's frames: burst5",
    )
    viewpoints: Sequence[str] | None = option(None, "only these, by name or number", nargs="+")
    operations: float = option(
        1e7, "a camera's multiply-accumulates for a view, at most", type=between(float, 5e5, 1e10)
    )
    snr_db: float = option(0.0, "the links' usual SNR", type=between(float, -10, 20))
    codes: Sequence[str] | None = option(
        None, "train only these, as SCHEME-WAY-SIZE, such as 'semantic-*' (default: all)", nargs="+"
    )
    start: str | None = option(None, "a fusion model whose network is only tuned", stored=False)
    frozen: bool = option(
        False, "keep the network of --start as it is, and train only codes", action="store_true"
    )
    effort: float = option(1.0, "scales every stage's steps", type=between(float, 1e-3, 100))
    mirror: bool = option(
        False, "train on mirrored images too, if labels allow it", action="store_true"
    )

    @property
    def max_size(self) -> int:
        return VIEW_SIDE * (1 + ("x" in self.views))

    def _views(self, images: ImageSet) -> Views:
        return Views.parse(self.views, images, self.viewpoints)

    def read(self, data: str) -> Corpus:
        return read_corpus(data, self.max_size, self.seed, lambda own: self._views(own).events(own))

    def build(self, corpus: Corpus, work: Work) -> Product:
        events, classes = Events(corpus, self._views(corpus.images)), len(corpus.classes)
        wanted, held = self._wanted(classes), self._held(corpus, events)
        shown = events.train[evened(events.labels[events.train])]
        example = events.pixels(held[:1], torch.zeros(1, 1, dtype=torch.long), None, False)[0]
        viewer = self._train_viewer(events, shown, example, corpus.classes, work)

        copies = min(-(-CODE_EVENTS // len(shown)), MOST_COPIES)
        shown, rng = np.tile(shown, copies), np.random.default_rng(self.seed)
        said = messages(summarise(viewer, events, shown, rng, self.mirror), classes, torch)
        summaries = summarise(viewer, events, held)
        labels, truths = (torch.from_numpy(events.labels[part]) for part in (shown, held))
        checks = messages(summaries, classes, torch)
        files, curves, encoder_macs = {}, {}, 0
        for (message, way), shape in wanted:
            torch.manual_seed(self.seed)
            steps = self._steps(min(CODE_STEPS[way], MOST_EPOCHS * len(shown) / CODE_BATCH))
            plan = Schedule(steps, CODE_BATCH, 2e-2, 0.0, self.seed)
            name = code_file(message, way, shape.size)
            learner = Learner(shape, said[message].shape[2], len(events.views.names), classes)
            title = f"Training {name.partition('.')[0]}"
            snr_db = 0.0 if way == BYTES else self.snr_db  # as the edge takes every packet's to be
            train_code(title, learner, said[message], labels, snr_db, plan, work.path(name))
            torch.manual_seed(self.seed)
            code = calibrate(learner, checks[message], truths, snr_db)
            files[name], encoder_macs = _stored(code.weights), max(encoder_macs, learner.macs)
            if (message, way) == (MESSAGES[0], "turns"):
                curves[shape.size] = accuracy_at(code, checks[message], truths, SNR_GRID_DB)

        with torch.no_grad():
            guesses = viewer.cpu().fuse(summaries).argmax(1).numpy()
        files[HEAD], files[START] = _stored(head := viewer.head()), _stored(viewer.state_dict())
        files[BACKBONE], macs = export_backbone(viewer.trunk, example)
        macs += head["hidden"].numel() + head["summary"].numel()
        table = Table(
            images=len(held),
            clean_accuracy=float(np.mean(guesses == events.labels[held])),
            snr_db=SNR_GRID_DB.tolist(),
            accuracy={0: np.column_stack([*curves.values()]).round(4).tolist()},
        )
        alone = (summaries[..., :classes].argmax(2) == truths[:, None]).double().mean(0)
        facts = {
            "viewing": events.views.model_dump(),
            "view_accuracy": alone.round(decimals=4).tolist(),
        }
        firsts = events.table[held, 0]
        return Product(corpus, files, table, [*curves], macs, encoder_macs, firsts, guesses, facts)

    def _held(self, corpus: Corpus, events: Events) -> Indices:
        """The events to calibrate on. A `start` is too good at those that it was trained on."""
        if not len(held := events.validation):
            raise InputError("too few events to hold any out. Give at least 5 for each class.")
        if self.start:
            known = np.isin(corpus.digests, Bundle(self.start).tensors(SEEN)["trained"])
            if not len(held := np.setdiff1d(held, events.within(np.flatnonzero(known)))):
                raise InputError(
                    "--start: that model was trained on all the events that are held out here, so "
                    "none is left to calibrate on. Give its --data and --seed, or new images."
                )
        return held

    def _steps(self, usual: float) -> int:
        return max(1, round(self.effort * usual))

    def _wanted(self, classes: int) -> list[tuple[tuple[str, str], Shape]]:
        """Each code's scheme and way of sending, and its shape."""
        label = 1 if classes <= 32 else 2
        wanted = [
            (
                (message, way),
                Shape(
                    KINDS[way], size, POLL_PIECES if way == "poll" else 1, way in ("poll", BYTES)
                ),
            )
            for message, length in zip(MESSAGES, (8, label, label + 1), strict=True)
            for way, sizes in (SIZES | {BYTES: (length,)}).items()
            for size in sizes
            if any(fnmatchcase(f"{message}-{way}-{size}", own) for own in self.codes or ["*"])
        ]
        if (MESSAGES[0], "turns") not in dict(wanted):
            raise InputError("--codes: a model needs one for turns, such as semantic-turns-8.")
        return wanted

    def _train_viewer(
        self, events: Events, shown: np.ndarray, example: Tensor, classes: list[str], work: Work
    ) -> Viewer:
        """The widest that the operations allow. A `start` gives it the weights that fit."""
        views, side, channels = len(events.views.names), max(example.shape[1:3]), example.shape[3]
        # The heads and a code take up to so many operations beside the trunk.
        spare = self.operations - 110_000 - 600 * len(classes)
        widths = range(MOST_WIDTH, 7, -8)
        macs = (count_macs(Trunk(side, channels, width).eval(), example) for width in widths)
        width = next((w for w, count in zip(widths, macs, strict=True) if count <= spare), 8)
        torch.manual_seed(self.seed)
        viewer = Viewer(Trunk(side, channels, width), views, len(classes))
        shown = np.tile(shown, -(-views // MOST_VIEWS))
        batch = min(128, max(len(shown) // 8, 8))
        steps, rate = min(TRUNK_STEPS, MOST_EPOCHS * len(shown) / batch), 1e-2
        if self.start:
            whole = _start_from(Bundle(self.start), viewer, events.views, classes)
            steps, rate = min(steps, TUNING_STEPS), 1e-3
        if self.frozen and not (self.start and whole):
            raise InputError(
                "--frozen needs a --start with these classes, viewpoints and --operations."
            )
        viewer.to(choose_device(self.device))
        if not self.frozen:
            plan = Schedule(self._steps(steps), batch, rate, 0.05, self.seed)
            train_viewer(viewer, events, shown, plan, work.path("trunk.safetensors"), self.mirror)
        return viewer


def _start_from(bundle: Bundle, viewer: Viewer, views: Views, classes: list[str]) -> bool:
    """Give `viewer` the weights that fit. Returns whether it is now that model's network."""
    if not bundle.viewpoints:
        raise InputError(f"--start: '{bundle.manifest.name}' is not a fusion model.")
    stored, own = bundle.tensors(START), viewer.state_dict()
    if known := set(views.names) <= set(bundle.viewpoints):
        stored["place"] = stored["place"][list(map(bundle.viewpoints.index, views.names))]
    fitting = {k: torch.tensor(v) for k, v in stored.items() if v.shape == own[k].shape}
    viewer.load_state_dict(fitting, strict=False)
    return known and len(fitting) == len(own) and bundle.classes == classes


def _stored(weights: dict[str, Tensor]) -> bytes:
    """In 16 bits."""
    halves = {name: value.detach().cpu().half().contiguous() for name, value in weights.items()}
    return save({name: value.numpy() for name, value in halves.items()})


def assess(*_: object) -> NoReturn:
    """`training.evaluate` sends one image at a time."""
    raise InputError(
        "this model's accuracy is that of whole events. Measure it with a run, as in "
        "python -m scenarios.run four_views --fast --model MODEL."
    )
