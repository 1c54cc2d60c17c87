"""The sensor's role, without sockets: grants in, frames out, for any number of nodes."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, pairwise
from operator import attrgetter, itemgetter, not_

import numpy as np

from sensor_node.framer import FRAMED, Framer
from sensor_node.holding import Holder
from sensor_node.packer import Packer
from sensor_node.policies import Choice, Context, Policy
from sensor_node.stakes import relevant_table, stakes_of
from shared.belief import Belief
from shared.coding import CODES
from shared.columns import Columns, or_none
from shared.config.schema.node import Node
from shared.config.schema.scenario import Scenario
from shared.data.camera import Camera
from shared.data.source import Source
from shared.errors import InputError, blaming
from shared.goals import goal_of
from shared.memory import check_fit
from shared.plugins import Plugins
from shared.schemes.base import Payload, Scheme
from shared.schemes.catalogue import Schemes
from shared.schemes.framing import Framing
from shared.schemes.offers import ByteScheme
from shared.signals import Floats, normalise, papr_db
from shared.wire import (
    MAX_FRAME_SYMBOLS,
    MAX_HEADER_BYTES,
    SYMBOL_BYTES,
    Frame,
    Frames,
    Grant,
    Grants,
    Ready,
)

# A reply holds about this many symbols at most, by the longest frames that the scheme can send.
REPLY_SYMBOLS = 2**19
# A reply costs as much as dozens of frames, and the forecasts of more take megabytes.
REPLY_FRAMES = 512


class Sensor:
    """Runs `nodes`. Building it checks their schemes and policies."""

    def __init__(
        self, scenario: Scenario, nodes: list[Node], camera: Camera, plugins: Plugins
    ) -> None:
        self._camera, self._source = camera, Source(scenario, camera.workload)
        self.schemes = Schemes(nodes, camera.model, plugins)
        self._packer = Packer(scenario, camera, plugins)
        self._policies: dict[int, Policy] = {}
        self._framers: dict[int, Framer] = {}
        self._beliefs: dict[int, Belief] = {}
        self._stakes = stakes_of(nodes, camera.workload.bundle)
        bundle, outfits = camera.workload.bundle, []
        losses: dict[bytes, Floats] = {}
        for node in nodes:
            scheme = self.schemes[node.index]
            if node.group.hardware.is_limited:
                check_fit(bundle, scheme.sensor_files, node.group)
            framing = Framing(node, scheme, scenario)
            self._framers[node.index] = Framer(framing, scenario.medium)
            outfits.append(framing.outfit)
            mean_only = framing.holds or bool(framing.outfit.beacon_share)
            self._beliefs[node.index] = Belief(node, mean_only)
            if isinstance(scheme, ByteScheme):
                self._packer.add(node, scheme, self._stakes.get(node.index))
            elif scheme.lengths:
                known, holder = scheme.table(0), Holder(node.is_steady) if framing.holds else None
                loss = np.asarray(framing.page / np.maximum(known, 1e-3), dtype=np.float32)
                loss = losses.setdefault(loss.tobytes(), loss)  # one array for all that share it
                table = relevant_table(bundle, node, self._stakes.get(node.index))
                goal = goal_of(node.policy, table)
                context = Context(
                    node, list(scheme.lengths), known, loss, table.images, goal, holder
                )
                with blaming(node.key("policy")):
                    self._policies[node.index] = plugins.build(node.policy, Policy, context)
        self.ready = Ready(bundle.fingerprint, camera.workload.fingerprint, outfits)

    def handle(self, message: Grants) -> Iterator[Frames]:
        """Reply in batches, so that the channel can go on meanwhile."""
        nodes, grants = message.grants["node"], message.grants.rows()
        images = self._source.images(nodes, message.grants["frame"])
        for scheme, places in self.schemes.batches(nodes).items():
            longest = max(scheme.lengths, default=scheme.most_symbols or REPLY_SYMBOLS)
            size = min(max(1, REPLY_SYMBOLS // longest), REPLY_FRAMES)
            size = Packer.BATCH if isinstance(scheme, ByteScheme) else size
            for alike in self._by_stakes(nodes, places):
                for part in (alike[start : start + size] for start in range(0, len(alike), size)):
                    yield self._capture(
                        scheme, [images[i] for i in part], [grants[i] for i in part]
                    )

    def _by_stakes(self, nodes: Sequence[int], places: list[int]) -> Iterable[list[int]]:
        if not self._stakes:
            return [places]
        gathered = defaultdict(list)
        for place in places:
            gathered[self._stakes.get(nodes[place])].append(place)
        return gathered.values()

    def _capture(self, scheme: Scheme, images: list[int], grants: list[Grant]) -> Frames:
        stakes = self._stakes.get(grants[0].node)
        if isinstance(scheme, ByteScheme):
            return self._packer.capture(scheme, images, grants, stakes)
        menu = scheme.menu(self._camera, images, grants)
        choices = [Choice(0)] * len(grants)
        beliefs = [self._beliefs[grant.node].update(grant) for grant in grants]
        if scheme.lengths:
            policies = [self._policies[grant.node] for grant in grants]
            kind, given = type(policies[0]), (policies, grants, menu.chances, np.array(beliefs))
            if stakes and (weigh := stakes.given(scheme.odds(self._camera, images), scheme)):
                choices = kind.choose_weighing(*given, weigh)
            else:
                choices = kind.choose_each(*given)
            _check_choices(scheme, kind.__name__, choices)
        chosen = Columns.of(Choice, choices)
        payloads = Columns.of(Payload, menu.take(chosen["symbols"]))
        ends, symbols, peaks_db = _on_air(payloads, chosen["pauses"])
        framers = [self._framers[grant.node] for grant in grants]
        own = payloads["header"], payloads["header_worth"], payloads["pilots"], payloads["repeats"]
        framed = map(Framer.frame, framers, choices, ends, *own, beliefs)
        frames = Columns.named(
            Frame,
            **dict(zip(FRAMED, zip(*framed, strict=True), strict=True)),
            node=[grant.node for grant in grants],
            frame=[grant.frame for grant in grants],
            symbols=symbols,
            ends=ends,
            header=payloads["header"],
            predicted_accuracy=or_none(chosen.array("predicted_accuracy")),
            capped=chosen["capped"],
            plan=chosen["plan"],
            extra_macs=list(map(int, payloads["extra_macs"])),
            packet=payloads["packet"],
            papr_db=or_none(peaks_db),
            repeats=payloads["repeats"],
            wait_s=payloads["wait_s"],
        )
        return Frames(frames)


def _check_choices(scheme: Scheme, policy: str, choices: list[Choice]) -> None:
    for symbols in {choice.symbols for choice in choices}.difference(scheme.lengths):
        raise InputError(f"{policy} chose {symbols} symbols, not one of {scheme.lengths}.")
    for symbols, _, pauses, *_ in filter(attrgetter("pauses"), choices):
        if not (scheme.can_pause and set(pauses) <= set(scheme.lengths) - {symbols}):
            raise InputError(
                f"{policy} pauses at {pauses} of {symbols} symbols, but the scheme can pause "
                + (f"only at the shorter of {scheme.lengths}." if scheme.can_pause else "nowhere.")
            )


def _on_air(
    payloads: Columns[Payload], pauses: Sequence[Sequence[int]]
) -> tuple[list[list[int]], list[bytes], Floats]:
    """Each frame's segments' ends, its symbols with every segment at mean power 1, and its PAPR.

    A packet has no symbols, as the channel codes it. Its PAPR is that of its constellation.
    """
    packets, header = payloads["packet"], max(map(len, payloads["header"]))
    codes = list(map(np.ndarray.ravel, map(np.asarray, payloads["symbols"])))
    ends = [
        [*map(int, chosen or own), length] if chosen or len(own) else [length]
        for chosen, own, code, packet in zip(
            pauses, payloads["pauses"], codes, packets, strict=True
        )
        for length in [packet.symbols if packet else len(code)]
    ]
    if (longest := max(map(itemgetter(-1), ends))) > MAX_FRAME_SYMBOLS or header > MAX_HEADER_BYTES:
        raise InputError(
            f"a frame of {longest:,} symbols and {header:,} header bytes is over "
            f"the limit of {MAX_FRAME_SYMBOLS:,} and {MAX_HEADER_BYTES:,}."
        )
    bare, peaks_db = list(map(not_, packets)), np.full(len(ends), np.nan)
    for row, packet in filter(itemgetter(1), enumerate(packets)):
        peaks_db[row] = math.nan if packet.decoder == "capacity" else CODES[packet.code].papr_db
    if not (own := list(compress(ends, bare))):
        return ends, [b""] * len(ends), peaks_db
    starts = np.fromiter(map(len, codes), int) * bare
    lengths, starts = starts[bare], np.append(0, starts.cumsum())
    cuts = np.fromiter(chain.from_iterable(own), int) + starts[:-1][bare].repeat(
        list(map(len, own))
    )
    if (sizes := np.diff(cuts, prepend=0)).min() < 1:
        raise InputError("a frame's pauses must rise, with at least one symbol in every segment.")
    symbols = normalise(np.concatenate(list(compress(codes, bare))).astype("<c8"), sizes)
    peaks_db[bare], content = papr_db(symbols, lengths), symbols.tobytes()
    return ends, [content[a:b] for a, b in pairwise((starts * SYMBOL_BYTES).tolist())], peaks_db
