"""From the pieces of an event's views to one verdict, which all of the event's frames then get."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_receiver.policies import Stopper
from shared.bundle import Bundle
from shared.config.schema.scenario import Scenario
from shared.fusion.code import Summed, clarity
from shared.inference import open_model
from shared.plugins import Plugins
from shared.schemes.base import Verdict
from shared.schemes.catalogue import Schemes
from shared.signals import Floats
from shared.wire import Segment

Key = tuple[int, int]
# How much of its idea of whether a camera answers the edge revises at each try, and at each event.
LEARNING, FORGIVING = 0.1, 0.002


@dataclass(slots=True)
class Hearing:
    """What the edge has of one event. `scores`, `heard` and `tried` have a row for each camera."""

    scores: Floats
    heard: list[int]
    tried: list[int]
    clarity: float = 0.0  # summed over the pieces
    odds: Any = None  # of the classes, until more is heard
    belief: Any = None
    evidence: Any = None


class Fuser:
    """Fuses whichever views arrived. It stands in for `Receiver`, and sees no more than that."""

    device = "cpu"

    def __init__(self, scenario: Scenario, bundle: Bundle, plugins: Plugins) -> None:
        self.nodes, self.size = scenario.expand(), scenario.scene_size
        self.schemes = Schemes(self.nodes, open_model(bundle), plugins)
        schemes: list[Any] = list(self.schemes.values())
        self._unpack, self.code = schemes[0].unpack, schemes[0].code
        marks = np.eye(len(bundle.viewpoints), dtype=np.float32)
        self.views = marks[np.reshape([scheme.view for scheme in schemes], (-1, self.size))]
        self._hearings: dict[Key, Hearing] = {}  # by scene and event
        self._closed: tuple[Verdict, float | None] = (Verdict(None), None)

    def hearing(self, node: int, frame: int) -> Hearing:
        """That of the event which this frame shows."""
        if (hearing := self._hearings.get(key := (node // self.size, frame))) is None:
            scores = np.zeros((self.size, self.code.states), np.float32)
            hearing = self._hearings[key] = Hearing(scores, [0] * self.size, [0] * self.size)
        return hearing

    def decode(self, segments: list[Segment]) -> None:
        """Take in pieces, in the order in which they came."""
        if not (segments := [segment for segment in segments if not segment.asks]):
            return
        hearings, pieces = [self.hearing(*segment[:2]) for segment in segments], []
        for hearing, segment in zip(hearings, segments, strict=True):
            pieces.append(hearing.heard[segment.node % self.size])
            hearing.heard[segment.node % self.size] += 1
        snr = np.array([[[1 / segment.noise_variance]] for segment in segments], np.float32)
        scores = self.code.scores(self._unpack(segments), pieces, snr)
        for hearing, segment, own in zip(hearings, segments, scores, strict=True):
            hearing.scores[segment.node % self.size] += own[0]
            hearing.clarity += clarity(1 / segment.noise_variance)
            hearing.odds = None

    def odds(self, hearing: Hearing, scene: int) -> Any:
        """The network's chance of each class, as `[1, classes]`."""
        if hearing.odds is None:
            code, views = self.code, self.views[scene]
            hearing.belief = code.belief(hearing.scores, views)
            hearing.evidence = code.evidence(hearing.belief, views)
            hearing.odds = code.softmax(code.decide(hearing.evidence, views))
        return hearing.odds

    def _heard(self, hearing: Hearing) -> tuple[float, float, float]:
        """The pieces, the views that they were of, and their mean clarity."""
        pieces = sum(hearing.heard)
        return pieces, self.size - hearing.heard.count(0), hearing.clarity / pieces

    def wants_more(self, segment: Segment) -> int:
        """The place in its scene, from 1, of the camera to ask next, or 0 for none."""
        return 0

    def close(self, key: Key) -> tuple[Verdict, float | None]:
        """A frame is over, and so is its event, whose frames come together and in order."""
        scene, place = divmod(key[0], self.size)
        if not place:
            hearing, verdict = self.hearing(*key), Verdict(None)
            if any(hearing.heard):
                odds = self.odds(hearing, scene)
                best = int(odds.argmax())
                facts = np.array([odds.item(best), *self._heard(hearing)], np.float32)
                sureness = self.code.sureness(facts).item()
                verdict = Verdict(best, confidence=(1 + math.tanh(sureness / 2)) / 2)
            self._closed = verdict, verdict.confidence
            self._learn(self._hearings.pop((scene, key[1])), scene, key[1], verdict)
        return self._closed

    def _learn(self, hearing: Hearing, scene: int, event: int, verdict: Verdict) -> None:
        pass


class SumFuser(Fuser):
    """Reads the one sum of an event. It cannot tell who sent."""

    def odds(self, hearing: Hearing, scene: int) -> Any:
        return self.code.softmax(self.code.decide(hearing.scores[:1]))

    def _heard(self, hearing: Hearing) -> tuple[float, float, float]:
        return Summed.HEARD


class Poller(Fuser):
    """Asks the camera whose next piece promises most for its cost, while that is worth a price.

    Each scene's price is steered to the target, as `incremental`'s is. The edge learns each link's
    mean SINR, and whether its camera answers, from the pieces that it has had.
    """

    def __init__(self, scenario: Scenario, bundle: Bundle, plugins: Plugins) -> None:
        super().__init__(scenario, bundle, plugins)
        self._spec: Any = scenario.fusion
        table, shape = bundle.table_for(scenario.policy), self.views.shape[:2]
        self._stoppers = [Stopper(node, table) for node in self.nodes[:: self.size]]
        self._clarity = [[0.5] * self.size for _ in self._stoppers]
        self._answers = [[1.0] * self.size for _ in self._stoppers]
        costs = np.reshape([node.phy.turn_s(self.code.width // 2) for node in self.nodes], shape)
        self._cheapness = (costs.mean(1, keepdims=True) / costs).tolist()

    def decode(self, segments: list[Segment]) -> None:
        super().decode(segments)
        for segment in segments:
            if not segment.asks:
                scene, place = divmod(segment.node, self.size)
                self._clarity[scene][place] = clarity(1 / segment.noise_variance)

    def wants_more(self, segment: Segment) -> int:
        scene, hearing = segment.node // self.size, self.hearing(*segment[:2])
        if not any(hearing.tried):
            self._open(hearing, segment.frame)
        odds, heard, tried = self.odds(hearing, scene), hearing.heard, hearing.tried
        doubt, pieces = 1 - np.vdot(odds, odds).item(), self.code.pieces
        cameras = zip(heard, tried, self._answers[scene], self._cheapness[scene], strict=True)
        # A camera that has just failed to answer is likely to fail again.
        stakes = [
            doubt * answers ** (1 + asked - came) * cheapness * (asked < pieces)
            for came, asked, answers, cheapness in cameras
        ]
        if not self._pays(scene, max(stakes)):  # not even if a piece left no doubt
            return 0
        facts = [list(map(bool, heard)), heard, hearing.belief.max(1), self._clarity[scene]]
        given = odds, hearing.evidence, self.views[scene], np.array(facts, np.float32).T
        worth = self.code.promise(*given) * stakes
        if not self._pays(scene, worth.item(best := int(worth.argmax()))):
            return 0
        tried[best] += 1
        return best + 1

    def _pays(self, scene: int, worth: float) -> bool:
        return self._stoppers[scene].wants_more(Verdict(None, headroom=worth), 1, 1.0)

    def _open(self, hearing: Hearing, event: int) -> None:
        for place in self._spec.openers(event, self.size):
            hearing.tried[place] = 1

    def _learn(self, hearing: Hearing, scene: int, event: int, verdict: Verdict) -> None:
        answers = self._answers[scene]
        for place, (heard, tried) in enumerate(zip(hearing.heard, hearing.tried, strict=True)):
            share, step = (heard / tried, LEARNING) if tried else (1.0, FORGIVING)
            answers[place] += step * (share - answers[place])
        self._stoppers[scene].close(verdict)
