"""From received segments to verdicts. Nothing here sees a label or an image's identity."""

from itertools import repeat
from operator import itemgetter

from edge_receiver.policies import EdgePolicy
from shared.bundle import Bundle
from shared.config.schema.scenario import Scenario
from shared.errors import blaming
from shared.inference import open_model
from shared.plugins import Plugins
from shared.schemes.base import Arrivals, Verdict
from shared.schemes.catalogue import Schemes
from shared.wire import Segment

Key = tuple[int, int]
_NOTHING = Verdict(None)


class Receiver:
    """Keeps each frame from its first segment until it is closed."""

    def __init__(self, scenario: Scenario, bundle: Bundle, plugins: Plugins) -> None:
        self.device, nodes = "cpu", scenario.expand()
        self.schemes = Schemes(nodes, open_model(bundle), plugins)
        if self.schemes.use_device:
            from shared.networks.loading import edge_device  # torch takes seconds to import

            self.device = edge_device(scenario.device)
        for scheme in dict.fromkeys(self.schemes.values()):
            scheme.open_edge(self.device)
        self._policies: list[EdgePolicy] = []
        for node in nodes:
            with blaming(node.key("policy")):
                half = node.policy.edge_half()
                table = bundle.table_for(node.policy)
                self._policies.append(plugins.build(half, EdgePolicy, node, table))
        self._rounds: dict[Key, list[Segment]] = {}  # of frames that have paused
        self._verdicts: dict[Key, tuple[Verdict, float]] = {}
        self._settled: set[Key] = set()  # "done" has been said, and is final

    def decode(self, segments: list[Segment]) -> None:
        """Take in segments, of which no two belong to one frame, and decode their frames."""
        frames, keys = [], []
        for segment in segments:
            if (key := segment[:2]) not in self._settled:
                frames.append([*self._rounds[key], segment] if key in self._rounds else [segment])
                keys.append(key)
                if segment.asks:
                    self._rounds[key] = frames[-1]
        for scheme, places in self.schemes.batches(map(itemgetter(0), keys)).items():
            arrivals = Arrivals([frames[place] for place in places])
            verdicts = scheme.receive(arrivals)
            needed = self._rounds and any(verdict.snr is None for verdict in verdicts)
            snrs = arrivals.next_snr().tolist() if needed else repeat(0.0)
            heard = zip(verdicts, snrs, strict=False)
            self._verdicts.update(zip(map(keys.__getitem__, places), heard, strict=True))

    def wants_more(self, segment: Segment) -> bool:
        """The answer to a segment that asks."""
        if (key := segment[:2]) not in self._settled:
            verdict, snr = self._verdicts[key]
            snr = snr if verdict.snr is None else verdict.snr
            if self._policies[segment.node].wants_more(verdict, len(self._rounds[key]), snr):
                return True
            self._settled.add(key)
        return False

    def close(self, key: Key) -> tuple[Verdict, float | None]:
        """A frame is over. Returns its verdict, and the edge's forecast if it steers by one."""
        verdict, _ = self._verdicts.pop(key, (_NOTHING, 0.0))
        if key in self._rounds:
            del self._rounds[key]
            self._settled.discard(key)
        return verdict, self._policies[key[0]].close(verdict)
