"""Fingerprint a scenario's trace and movement files, so that a repeat notices a change."""

import hashlib

from shared.config.schema.links import Ns2Movements, TraceLink
from shared.config.schema.scenario import Scenario
from shared.errors import InputError


def fingerprint_files(scenario: Scenario) -> Scenario:
    """The scenario with its `file_fingerprints`, which must agree with any that it had."""
    specs = (spec for node in scenario.nodes for spec in (node.link, node.mobility))
    paths = {spec.path for spec in specs if isinstance(spec, TraceLink | Ns2Movements)}
    earlier, found = dict(scenario.file_fingerprints), []
    for path in sorted(paths):
        with open(path, "rb") as file:
            fingerprint = hashlib.file_digest(file, "sha256").hexdigest()[:16]
        if earlier.get(path, fingerprint) != fingerprint:
            raise InputError(
                f"{path}: its fingerprint is {fingerprint}, but the scenario has {earlier[path]}. "
                "Use the same file, or remove 'file_fingerprints' to run with this one."
            )
        found.append((path, fingerprint))
    return scenario.model_copy(update={"file_fingerprints": found})
