"""The edge's role, without sockets: deliveries in, answers out, and rows to the records."""

from pathlib import Path
from typing import Any

from edge_receiver.classifier import Classifier
from shared.config.schema.scenario import Scenario
from shared.data.workload import Workload, image_index
from shared.plugins import Plugins
from shared.records import folder as records
from shared.records.folder import FrameLog, Row, as_cell
from shared.records.tally import Tally
from shared.wire import Answers, Deliveries, Outcome, Ready


class Scorer:
    """Derives each frame's image and label from the seed, so that neither crosses the wire."""

    def __init__(self, scenario: Scenario, workload: Workload) -> None:
        self._seed, self._full_length = scenario.seed, workload.bundle.full_length
        self._nodes = [(node.name, as_cell(node.name)) for node in scenario.expand()]
        self._classes = [as_cell(name) for name in workload.bundle.classes]
        self._images, self._labels = (
            [as_cell(name) for name in workload.names],
            workload.labels.tolist(),
        )

    def score(self, outcome: Outcome, prediction: int | None, confidence: float | None) -> Row:
        name, cell = self._nodes[outcome.node]
        image = image_index(self._seed, name, outcome.frame, len(self._labels))
        undecoded = prediction is None and outcome.status == "delivered"
        return Row(
            cell,
            outcome.frame,
            outcome.time_s,
            self._images[image],
            _rounded(outcome.snr_db, 3),
            _rounded(outcome.mean_snr_db, 3),
            _rounded(outcome.snr_estimate_db, 3),
            round(outcome.symbols / self._full_length, 6),
            outcome.symbols,
            _rounded(outcome.predicted_accuracy if confidence is None else confidence, 4),
            "decode_failed" if undecoded else outcome.status,
            self._classes[self._labels[image]],
            "" if prediction is None else self._classes[prediction],
            int(prediction == self._labels[image]),
            None if undecoded else _rounded(outcome.latency_s, 7),
            _rounded(outcome.sinr_db, 3),
            _rounded(outcome.sent_s, 7),
            outcome.channel_uses,
            outcome.rounds,
            round(outcome.airtime_s, 12),
            round(outcome.compute_energy_j, 12),
            round(outcome.radio_energy_j, 12),
            round(outcome.idle_energy_j, 12),
            _rounded(outcome.x_m, 2),
            _rounded(outcome.y_m, 2),
        )


def _rounded(value: float | None, places: int) -> float | None:
    return None if value is None else round(value, places)


class Edge:
    def __init__(
        self, scenario: Scenario, workload: Workload, plugins: Plugins, notes: list[str]
    ) -> None:
        self._scenario = records.resolve(scenario, workload)
        self._classifier = Classifier(scenario, workload.bundle, plugins)
        self._scorer, self.tally = Scorer(scenario, workload), Tally(scenario)
        self._details = {
            "model": workload.bundle.manifest.name,
            "device": str(self._classifier.device),
            "notes": [*notes, *workload.notes],
        }
        self.ready = Ready(workload.bundle.fingerprint, workload.fingerprint)

    def begin(self, folder: Path) -> None:
        """Open the records. Until `finish`, they say that the run is incomplete."""
        records.write_scenario(folder, self._scenario)
        self._folder, self._log = folder, FrameLog(folder)
        records.write_summary(
            folder, self.tally.summary([records.UNFINISHED], rejected_messages=0, **self._details)
        )

    def handle(self, deliveries: Deliveries) -> tuple[Answers, list[Row]]:
        """Classify as a batch, but decide in the order of events, so batching changes nothing."""
        classifier, segments = self._classifier, deliveries.segments
        classifier.decode(segments)
        answers, rows, done = [], [], 0
        for place, outcome in [*deliveries.outcomes, (len(segments), None)]:
            answers += [
                (s.node, s.frame, classifier.wants_more(s)) for s in segments[done:place] if s.asks
            ]
            done = place
            if outcome:
                rows.append(
                    self._scorer.score(outcome, *classifier.close(outcome.node, outcome.frame))
                )
        if rows:
            self._log.append(rows)
        for row in rows:
            self.tally.add(row)
        return Answers(answers), rows

    def finish(self, faults: list[str], rejected_messages: int = 0) -> dict[str, Any]:
        self._log.close()
        summary = self.tally.summary(faults, rejected_messages=rejected_messages, **self._details)
        records.write_summary(self._folder, summary)
        return summary
