"""The sensor's role, without sockets: grants in, frames out, for any number of nodes."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise

import numpy as np

from sensor_node import policies
from sensor_node.codes import ClassifyHere, Code, LearnedCode
from sensor_node.policies import Context, Policy
from sensor_node.pssg import Pssg
from shared.config.schema import methods
from shared.config.schema.scenario import Node, Scenario
from shared.data.workload import Workload, image_index
from shared.errors import InputError
from shared.inference import SensorModel
from shared.plugins import Plugins
from shared.schemes.base import Payload, Scheme
from shared.schemes.catalogue import build_scheme
from shared.signals import Floats, normalise
from shared.transport.process import cores
from shared.wire import MAX_FRAME_SYMBOLS, MAX_HEADER_BYTES, Frame, Frames, Grant, Ready

BATCH = 32
REPLY_BYTES = 2**22
CACHE_BYTES = 2**27
MOST_THREADS = 4


class Camera:
    """Backbone features of a workload's images. The most recent are kept, since images repeat."""

    def __init__(self, workload: Workload) -> None:
        self.workload, self.model = workload, SensorModel(workload.bundle)
        self._features: OrderedDict[int, Floats] = OrderedDict()
        self._threads = ThreadPoolExecutor(min(MOST_THREADS, cores()))

    def features(self, images: list[int]) -> Floats:
        """`[images, ...]`. Each new image is encoded by itself, so threads change no result."""
        kept = self._features
        if new := [image for image in dict.fromkeys(images) if image not in kept]:
            _ = self.model.backbone  # loaded here, or each thread would load its own
            kept.update(zip(new, self._threads.map(self._encode, new), strict=True))
        features = np.array([kept[image] for image in images])
        while len(kept) * (features[0].nbytes + 256) > CACHE_BYTES:
            kept.popitem(last=False)
        return features

    def _encode(self, image: int) -> Floats:
        return self.model.features(self.workload.pixels(image)).copy()


class Sensor:
    def __init__(
        self, scenario: Scenario, nodes: list[Node], camera: Camera, plugins: Plugins
    ) -> None:
        self._seed, self._camera, self._plugins = scenario.seed, camera, plugins
        self._nodes = {node.index: node for node in nodes}
        self._schemes: dict[int, Scheme] = {}
        self._coded: dict[int, tuple[Code, Policy]] = {}
        self._code, self._tables = cache(self._build_code), cache(_tables)
        macs = [self._equip(node) for node in nodes]
        self.ready = Ready(camera.workload.bundle.fingerprint, camera.workload.fingerprint, macs)

    def _equip(self, node: Node) -> int:
        key = "scheme"
        try:
            if scheme := build_scheme(node, self._camera.model, self._plugins):
                self._schemes[node.index] = scheme
                return int(scheme.macs)
            key = "policy"
            code = self._code(
                node.scheme.kind, node.scheme.kind == "label" and node.policy.kind == "incremental"
            )
            images = self._camera.workload.bundle.table.images
            context = Context(node, code.lengths, *self._tables(code, node.gain_pilots), images)
            self._coded[node.index] = (code, self._build_policy(context))
            return code.macs
        except InputError as error:
            where = f"nodes.{node.group.name}." if getattr(node.group, key) else ""
            raise InputError(f"{where}{key}: {error}") from None

    def _build_code(self, kind: str, nested: bool) -> Code:
        model = self._camera.model
        return ClassifyHere(model, nested) if kind == "label" else LearnedCode(model)

    def _build_policy(self, context: Context) -> Policy:
        match spec := context.node.policy:
            case methods.Pssg():
                return Pssg(context, spec)
            case methods.TableLookup():
                return policies.TableLookup(context, spec)
            case methods.Fixed():
                return policies.Fixed(context, spec)
            case methods.Incremental():
                recipe = self._camera.workload.bundle.manifest.recipe
                if recipe == "paper" and context.node.scheme.kind == "semantic":
                    raise InputError(
                        "a 'paper' model scales each frame as a whole, so it cannot be incremental."
                    )
                return policies.Incremental(context, spec)
        policy: Policy = self._plugins.build(spec, Policy, context)
        return policy

    def handle(self, grants: list[Grant]) -> Iterator[Frames]:
        """Reply in small batches, so that the channel can go on meanwhile."""
        for start in range(0, len(grants), BATCH):
            frames, size = [], 0
            for frame in self._capture(grants[start : start + BATCH]):
                frames.append(frame)
                if (size := size + len(frame.symbols)) > REPLY_BYTES:
                    yield Frames(frames)
                    frames, size = [], 0
            if frames:
                yield Frames(frames)

    def _capture(self, grants: list[Grant]) -> Iterator[Frame]:
        workload = self._camera.workload
        by_code: dict[Code, list[tuple[Grant, int]]] = defaultdict(list)
        for grant in grants:
            image = image_index(
                self._seed, self._nodes[grant.node].name, grant.frame, len(workload)
            )
            if scheme := self._schemes.get(grant.node):
                yield _frame(grant, scheme.encode(workload.pixels(image), grant), None)
            else:
                by_code[self._coded[grant.node][0]].append((grant, image))
        for code, batch in by_code.items():
            estimates_db = np.array([grant.snr_estimate_db for grant, _ in batch])
            features = self._camera.features([image for _, image in batch])
            encoded, chances = code.encode(features, estimates_db)
            for row, (grant, _) in enumerate(batch):
                policy = self._coded[grant.node][1]
                symbols, predicted, pauses = policy.choose(grant, chances[row])
                if symbols not in code.lengths:
                    raise InputError(
                        f"{type(policy).__name__} chose {symbols} symbols, "
                        f"not one of {code.lengths}."
                    )
                yield _frame(
                    grant, Payload(code.cut(encoded[row], symbols), b"", pauses), predicted
                )


def _tables(code: Code, pilots: int) -> tuple[Floats, Floats]:
    known = code.table(0)
    return known, np.asarray(code.table(pilots) / np.maximum(known, 1e-3), dtype=np.float32)


def _frame(grant: Grant, payload: Payload, predicted_accuracy: float | None) -> Frame:
    symbols = np.asarray(payload.symbols, dtype="<c8").ravel()
    if len(symbols) > MAX_FRAME_SYMBOLS or len(payload.header) > MAX_HEADER_BYTES:
        raise InputError(
            f"a frame of {len(symbols):,} symbols and {len(payload.header):,} header bytes is over "
            f"the limit of {MAX_FRAME_SYMBOLS:,} and {MAX_HEADER_BYTES:,}."
        )
    ends = [*map(int, payload.pauses), len(symbols)]
    content = b"".join(
        [normalise(symbols[start:end]).tobytes() for start, end in pairwise([0, *ends])]
    )
    predicted = None if predicted_accuracy is None else float(predicted_accuracy)
    return Frame(grant.node, grant.frame, content, ends, payload.header, predicted)
