"""The sensor's work for nodes on packet radios: offer, pick, and pack the bytes."""

import numpy as np

from sensor_node.picking import Context, Picker
from sensor_node.stakes import Stakes, relevant_table
from sensor_node.tariff import Tariff
from shared.columns import Columns, or_none
from shared.config.schema.node import Node
from shared.config.schema.scenario import Scenario
from shared.data.camera import Camera
from shared.errors import InputError, blaming
from shared.plugins import Plugins
from shared.schemes.offers import ByteScheme
from shared.wire import MAX_PAYLOAD_BYTES, Frame, Frames, Grant


class Packer:
    """`add` each node before its first grant."""

    BATCH = 256

    def __init__(self, scenario: Scenario, camera: Camera, plugins: Plugins) -> None:
        self._medium, self._camera, self._plugins = scenario.medium, camera, plugins
        self._pickers: dict[int, Picker] = {}
        self._tariffs: dict[str, Tariff] = {}  # by group

    def add(self, node: Node, scheme: ByteScheme, stakes: Stakes | None) -> None:
        """Build the node's picker, or refuse its policy."""
        tariff = self._tariffs.setdefault(node.group.name, Tariff(node, self._medium))
        images = relevant_table(self._camera.workload.bundle, node, stakes).images
        context = Context(node, scheme.entries, tariff, images)
        with blaming(node.key("policy")):
            self._pickers[node.index] = self._plugins.build(
                node.policy, Picker, context, for_bytes=True
            )

    def capture(
        self, scheme: ByteScheme, images: list[int], grants: list[Grant], stakes: Stakes | None
    ) -> Frames:
        """A frame for each grant. All of their nodes have these `stakes`."""
        offer, shape = scheme.offer(self._camera, images), (len(images), len(scheme.entries))
        chances, name = np.asarray(offer.chances, dtype=float), type(scheme).__name__
        if {chances.shape, np.shape(offer.sizes)} != {shape}:
            raise InputError(f"{name} must offer chances and sizes as {list(shape)}.")
        if shape[1] > 1 and not np.isfinite(chances).all():
            raise InputError(f"{name} must forecast each of its entries.")
        macs, picks = [int(count) for count in offer.extra_macs] or [0] * shape[1], []
        weigh = stakes and stakes.given(offer.odds, scheme)
        chances, values, weights = (
            weigh(chances) if weigh else (chances, chances, np.ones(shape[0]))
        )
        hush = [0] * (chances.shape[1] - shape[1])  # the size and operations of silence, if added
        every_macs = tuple(macs := macs + hush)
        rows = zip(grants, chances, offer.sizes.tolist(), values, weights.tolist(), strict=True)
        for grant, row, sizes, worth, weight in rows:
            picker = self._pickers[grant.node]
            bills = picker.context.tariff.bills((*sizes, *hush), grant.mode, every_macs).copy()
            picks.append(picker.pick_weighing(grant, row, bills, worth, weight))
        entries = [pick.entry for pick in picks]
        if strays := set(entries).difference(range(len(macs))):
            raise InputError(f"a policy picked entry {min(strays)}, and {name} has {len(macs)}.")
        if hush and stakes and offer.odds is not None and not picker.context.node.policy.varies:
            entries = np.where(offer.odds.argmax(1) == stakes.default, shape[1], entries).tolist()
        lightest = macs.index(min(macs[: shape[1]]))  # made in place of silence, and thrown away
        made = offer.take([entry if entry < shape[1] else lightest for entry in entries])
        payloads = [p * (entry < shape[1]) for p, entry in zip(made, entries, strict=True)]
        predicted = chances[range(shape[0]), entries]
        if (size := max(map(len, payloads))) > MAX_PAYLOAD_BYTES:
            raise InputError(
                f"{name} made a payload of {size:,} bytes, over the limit of {MAX_PAYLOAD_BYTES:,}."
            )
        frames = Columns.named(
            Frame,
            node=[grant.node for grant in grants],
            frame=[grant.frame for grant in grants],
            symbols=payloads,
            predicted_accuracy=or_none(predicted),
            capped=[pick.capped for pick in picks],
            extra_macs=[macs[entry] for entry in entries],
        )
        return Frames(frames)
