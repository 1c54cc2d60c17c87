"""Check that every scheme, policy, phy and medium keeps the rules in every pairing."""

import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import pandas

from shared.columns import Columns
from shared.config.scenario_file import load_scenario
from shared.config.schema import fusion, methods, network, phys
from shared.config.schema.base import Custom, Kind
from shared.config.schema.scenario import Scenario
from shared.data.camera import Camera
from shared.data.workload import open_workload
from shared.errors import InputError, explain
from shared.plugins import Plugins
from shared.records.frames import read_frames
from shared.wire import Frames, Grant, Grants
from ssac.launch.inline import run_inline
from ssac.launch.preflight import Checked, preflight

SEAMS = {
    "scheme": methods.SchemeSpec,
    "policy": methods.PolicySpec,
    "phy": phys.PhySpec,
    "medium": network.MediumSpec,
}
# The cameras of a scene, and the seam that a scenario with fusion has in place of the policy.
CAMERAS, FUSING = 2, {"fusion": fusion.FusionSpec}
# A link that carries anything, one that fades, and one that carries nothing.
LINKS = {"clear": (40, None), "fading": (10, "rayleigh"), "dead": (-90, None)}
FRAMES = 12


def built_in(seam: str) -> list[dict[str, Any]]:
    """Each of the simulator's own kinds behind a seam, as a scenario would give it."""
    return [{"kind": name, **kind.example} for name, kind in _kinds(seam).items()]


def _kinds(seam: str) -> dict[str, type[Kind]]:
    union = get_args((SEAMS | FUSING)[seam])[0]
    kinds = [kind for kind in get_args(union) or [union] if not issubclass(kind, Custom)]
    return {kind.model_fields["kind"].default: kind for kind in kinds}


def pairings(scenario: Scenario) -> Iterator[dict[str, Any]]:
    """Every pairing that has one of the scenario's plugins in it, or every one if it has none."""
    own, seams = {}, [*SEAMS]
    if scenario.fusion:
        seams = [*(seam for seam in SEAMS if seam != "policy"), *FUSING]
    for seam in seams:
        specs = (getattr(node, seam, None) for node in scenario.expand())
        found = {repr(spec): spec.model_dump() for spec in specs if isinstance(spec, Custom)}
        own[seam] = list(found.values())
    for kinds in itertools.product(*(built_in(seam) + own[seam] for seam in seams)):
        if not any(own.values()) or any("name" in kind for kind in kinds):
            pairing = dict(zip(seams, kinds, strict=True))
            least = _kinds("scheme").get(pairing["scheme"]["kind"], Kind).example_symbols
            if least and "symbols" in pairing.get("policy", ()):
                pairing["policy"] = pairing["policy"] | {"symbols": least}
            yield pairing


def check_all(scenario: Scenario, plugins: Plugins) -> Iterator[tuple[str, str, bool]]:
    """For each pairing: its name, what came of it, and whether that breaks a rule."""
    camera = Camera(open_workload(scenario))
    for pairing in pairings(scenario):
        name = " / ".join(kind.get("name", kind["kind"]) for kind in pairing.values())
        yield (
            name,
            *check(pairing | {"model": scenario.model, "data": scenario.data}, plugins, camera),
        )


def check(pairing: dict[str, Any], plugins: Plugins, camera: Camera) -> tuple[str, bool]:
    """A pairing is refused before its run, or else runs and keeps every rule."""
    if fused := "fusion" in pairing:  # each link has a scene
        pairing = pairing | {"fusion": pairing["fusion"] | {"cameras": CAMERAS}}
    nodes = [
        {
            "name": name,
            "count": CAMERAS if fused else 1,
            "fps": 1e-3,
            "link": {"kind": "constant", "snr_db": snr_db, "fading": fading},
        }
        for name, (snr_db, fading) in LINKS.items()
    ]
    document = pairing | {"nodes": nodes, "duration_s": FRAMES * 1e3}
    try:
        whole, piecemeal = (preflight(load_scenario(document), plugins, camera) for _ in range(2))
    except InputError as error:
        return f"refused: {error}", False
    handle = piecemeal.sensor.handle

    def one_by_one(message: Grants) -> Iterator[Frames]:
        for grant in message.grants.rows():
            yield from handle(Grants(Columns.of(Grant, [grant])))

    piecemeal.sensor.handle = one_by_one  # type: ignore[method-assign]
    try:
        broken = _broken_rules(_run(whole, plugins), _run(piecemeal, plugins), pairing)
    except Exception as error:
        broken = [f"the run failed: {explain(error)}"]
    return "; ".join(broken) or "ok", bool(broken)


def _run(checked: Checked, plugins: Plugins) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        if faults := run_inline(checked, plugins, Path(folder))["faults"]:
            raise InputError("; ".join(faults))
        return pandas.concat(read_frames(Path(folder)))


def _broken_rules(frames: Any, again: Any, pairing: dict[str, Any]) -> list[str]:
    clear, dead = (frames[frames.node.str.startswith(name)] for name in ("clear", "dead"))
    delivered, fixed = frames.status == "delivered", pairing.get("policy", {}).get("symbols")
    answered = (frames.prediction != "") | (delivered & frames.psnr_db.notna())
    cameras = CAMERAS if "fusion" in pairing else 1
    if "fusion" in pairing:  # an event is delivered if any of its views is
        delivered = delivered.groupby(frames.event).transform("any")
    rules = {
        "an event has several answers": not frames.groupby("event")
        .prediction.nunique()
        .gt(1)
        .any(),
        "a frame is missing or repeated": len(frames) == len(LINKS) * FRAMES * cameras
        and not frames.duplicated(["node", "frame"]).any(),
        "the records vary with the batches, or from run to run": frames.equals(again),
        "only delivered frames may have answers": delivered.equals(answered),
        "symbols went unpaid": (frames.channel_uses >= frames.symbols).all(),
        "the fixed length was not kept": not fixed or frames.symbols[delivered].eq(fixed).all(),
        "under half are right on a clear link": not clear.correct.mean() < 0.5,
        "answers get through a dead link": not dead.correct.mean()
        > 1 / frames.label.nunique() + 0.4,
    }
    return [rule for rule, kept in rules.items() if not kept]
