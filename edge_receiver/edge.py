"""The edge's role, without sockets: deliveries in, answers out, and rows to the records."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import compress, count, islice
from pathlib import Path
from typing import Any

from edge_receiver.album import Album
from edge_receiver.receiver import Receiver
from edge_receiver.scorer import Scorer
from shared.columns import Columns
from shared.config.schema.scenario import Scenario
from shared.data.workload import Workload
from shared.errors import RunError
from shared.memory import describe_memory
from shared.plugins import Plugins, locate
from shared.records import folder as records
from shared.records.columns import Frames
from shared.records.frames import FrameLog
from shared.records.tally import Tally
from shared.schemes.base import Verdict
from shared.wire import Answers, Deliveries, Outcome, Ready

# Rows wait for more, since scoring a batch of any size costs as much as a hundred frames.
LEAST_ROWS, LEAST_PICTURES = 2048, 256


class Edge:
    """`notes` go into the summary, and `show` is called with rows once they are on disk."""

    def __init__(
        self, scenario: Scenario, workload: Workload, plugins: Plugins, notes: list[str]
    ) -> None:
        self.show: Callable[[Frames], None] = lambda frames: None
        self._scenario = records.resolve(scenario, workload)
        kind = locate(scenario.fusion.edge_home) if scenario.fusion else Receiver
        self._receiver: Receiver = kind(scenario, workload.bundle.as_trained(), plugins)
        self._scorer, self.tally = (
            Scorer(scenario, workload, self._receiver.schemes),
            Tally(scenario),
        )
        groups = [
            (node.group, self._receiver.schemes[node.index])
            for node in scenario.expand()
            if not node.member
        ]
        remarks = [f"{group.name} {its.run_note}." for group, its in groups if its.run_note]
        self._details = {
            "model": workload.bundle.manifest.name,
            "device": self._receiver.device,
            "memory": {
                group.name: describe_memory(workload.bundle, its.sensor_files, group.hardware)
                for group, its in groups
                if group.hardware.flash_bytes is not None
            },
            "notes": [*notes, *workload.notes, *remarks],
        }
        self._outcomes: list[Columns[Outcome]] = []
        pictures = any(scheme.gives_pictures for scheme in self._receiver.schemes.values())
        self._least = LEAST_PICTURES if pictures else LEAST_ROWS
        self._closed: list[tuple[Verdict, float | None]] = []
        self.ready = Ready(workload.bundle.fingerprint, workload.fingerprint)

    def begin(self, folder: Path) -> None:
        """Open the records. Until `finish`, they say that the run is incomplete."""
        records.write_scenario(folder, self._scenario)
        self._folder, self._log = folder, FrameLog(folder)
        self._album = Album(folder, self._scenario.keep_pictures)
        records.write_summary(
            folder, self.tally.summary([records.UNFINISHED], rejected_messages=0, **self._details)
        )

    def handle(self, deliveries: Deliveries) -> Answers:
        """Decode as a batch, but decide in the order of events, so batching changes nothing."""
        receiver, outcomes, answers = self._receiver, deliveries.outcomes, []
        receiver.decode(segments := deliveries.segments.rows())
        ended, closed = zip(outcomes["node"], outcomes["frame"], strict=True), 0
        for place in compress(count(), deliveries.segments["asks"]):
            due = bisect_right(outcomes["after"], place, closed)
            self._closed += map(receiver.close, islice(ended, due - closed))
            answers.append((*segments[place][:2], receiver.wants_more(segments[place])))
            closed = due
        self._closed += map(receiver.close, ended)
        if len(outcomes):
            self._outcomes.append(outcomes)
        if len(self._closed) >= self._least:
            self.flush()
        return Answers(answers)

    def flush(self) -> None:
        """Score and write the frames that have ended."""
        outcomes, closed, self._outcomes, self._closed = self._outcomes, self._closed, [], []
        if closed:
            ended = Columns.joined(outcomes)
            self._conclude(ended["node"], closed)
            frames = self._scorer.score(ended, closed)
            self._log.append(frames)
            self._album.keep(frames, (verdict for verdict, _ in closed))
            self.tally.add(frames)
            self.show(frames)

    def _conclude(self, nodes: Sequence[int], closed: list[tuple[Verdict, float | None]]) -> None:
        """Replace the verdicts that their schemes left pending."""
        late = [row for row, (verdict, _) in enumerate(closed) if verdict.pending is not None]
        for scheme, places in self._receiver.schemes.batches(nodes[row] for row in late).items():
            rows = [late[place] for place in places]
            verdicts = scheme.conclude([closed[row][0].pending for row in rows])
            for row, verdict in zip(rows, verdicts, strict=True):
                closed[row] = verdict, closed[row][1]

    def finish(self, faults: list[str], rejected_messages: int = 0) -> dict[str, Any]:
        """Close the records, and return the summary."""
        try:
            self.flush()
        except RunError as error:
            faults = [*faults, str(error)]
        self._log.close()
        summary = self.tally.summary(faults, rejected_messages=rejected_messages, **self._details)
        records.write_summary(self._folder, summary)
        return summary
