"""The simulated time that the edge's large network takes. It owes nothing to the real machine."""

import math
from collections.abc import Sequence

from shared.config.schema.scenario import Scenario
from shared.records.columns import Frames
from shared.schemes.base import Verdict


class Server:
    """Pictures that come while it is busy wait, and then share one batch and its launch."""

    def __init__(self, scenario: Scenario) -> None:
        self._spec, self._deadline_s = scenario.edge, scenario.medium.deadline_s or math.inf
        self._start_s, self._free_s, self._filled = -math.inf, -math.inf, 0  # of the last batch

    def serve(self, frames: Frames, verdicts: Sequence[Verdict]) -> list[Verdict]:
        """Add to the frames' latency. One that would miss its deadline is dropped unread."""
        kept, spec = list(verdicts), self._spec
        for row, verdict in enumerate(verdicts):
            if not verdict.edge_macs or frames["status"][row] != "delivered":
                continue
            came_s = frames["time_s"][row] + frames["latency_s"][row]
            start_s, free_s, filled = self._start_s, self._free_s, self._filled
            if came_s > start_s or filled == spec.batch:
                start_s = max(came_s, free_s)
                free_s, filled = start_s + spec.launch_s, 0
            free_s += verdict.edge_macs / spec.macs_per_s
            if (latency_s := free_s - frames["time_s"][row]) > self._deadline_s:
                frames["status"][row], latency_s, kept[row] = "deadline", math.nan, Verdict(None)
            else:
                # The work on its earlier rounds is known only now, so it delays those that follow.
                self._free_s = free_s + verdict.earlier_macs / spec.macs_per_s
                self._start_s, self._filled = start_s, filled + 1
            frames["latency_s"][row] = latency_s
        return kept
