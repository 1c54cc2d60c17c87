"""Why a node missed its target, from what its frames met and what the model can do."""

from collections.abc import Mapping
from typing import Any

# The calibration has errors of its own, so a smaller gap from it does not show other images.
UNFAMILIAR_GAP = 0.02
# Nor does a score that familiar images would give this often, since a run may have many nodes.
FLUKE = 0.001
# A cause is named if it explains this share of the shortfall, or touches this share of frames.
NOTABLE = 0.2


def explain_miss(node: Mapping[str, Any], sums: Mapping[str, float]) -> dict[str, str]:
    """A clause for each cause, by its name. `node` is from the summary, and `sums` its columns'."""
    from scipy.special import bdtr  # slow to import, and most runs miss no target

    target, frames, delivered = node["target_accuracy"], node["frames"], node["delivered"]
    if "score" in node or node["silent"]:
        return _explain_by_class(node, sums)
    causes, lost = {}, 1 - delivered / frames
    if lost * target > NOTABLE * (target - node["accuracy"]):
        causes["lost_frames"] = f"{lost:.1%} of its frames were lost, {_how(node['dropped'])}"
    if not delivered:
        return causes
    clean, best, expected = (
        sums[f"{name}_accuracy"] / delivered for name in ("clean", "best", "expected")
    )
    if clean < target:
        causes["out_of_reach"] = f"the target is out of reach: with no channel it has {clean:.1%}"
    elif best < target:
        causes["weak_link"] = f"the link is too weak: the longest frames would give {best:.1%}"
    if sums["capped"] > NOTABLE * frames:
        causes["budget"] = _cut_short(node, sums)
    scored, at_most = node["accuracy"] / (1 - lost), node["accuracy_interval"][1] / (1 - lost)
    usual = min(max(expected - UNFAMILIAR_GAP, 0.0), 1.0)
    if at_most < usual and bdtr(round(scored * delivered), delivered, usual) < FLUKE:
        causes["unfamiliar_images"] = (
            f"its images are unlike those that the model was calibrated on: {scored:.1%} of "
            f"delivered frames are right, where those would give {expected:.1%}"
        )
    if causes:
        return causes
    if node["accuracy_interval"][1] >= target:
        return {"chance": "it is within sampling error of the target"}
    if expected < target:
        return {
            "short_frames": f"its frames are too short, so only {expected:.1%} is to be expected"
        }
    return {"wrong_answers": f"its frames arrived, but only {scored:.1%} of them were right"}


def _explain_by_class(node: Mapping[str, Any], sums: Mapping[str, float]) -> dict[str, str]:
    """Where silence or weights count, the calibration's accuracy says nothing of the target."""
    score, (_, at_most) = score_of(node)
    target, causes = node["target_accuracy"], {}
    lost = sum(node["dropped"].values()) / max(node["frames"] - node["silent"], 1)
    if lost * target > NOTABLE * (target - score):
        causes["lost_frames"] = (
            f"{lost:.1%} of the frames not left silent were lost, {_how(node['dropped'])}"
        )
    if sums["capped"] > NOTABLE * node["frames"]:
        causes["budget"] = _cut_short(node, sums)
    if causes or at_most >= target:
        return causes or {"chance": "it is within sampling error of the target"}
    return {
        "wrong_answers": "the target is beyond this model and policy, or the model is surer of "
        "these images than it should be"
    }


def explain_events(summary: Mapping[str, Any]) -> str:
    """Why a run with fusion missed its target, in a clause."""
    target, lost = summary["target_accuracy"], summary["dropped"]
    share = sum(lost.values()) / summary["frames"]
    if lost and share > NOTABLE * (target - summary["accuracy"]):
        return f"{share:.1%} of the views were lost, {_how(lost)}"
    if summary["accuracy_interval"][1] >= target:
        return "it is within sampling error of the target"
    return "the views that arrived did not tell enough. Try more symbols, or more cameras"


def _how(dropped: Mapping[str, int]) -> str:
    worst = max(dropped, key=dropped.__getitem__)
    return f"{'all' if dropped[worst] == sum(dropped.values()) else 'most'} as {worst}"


def _cut_short(node: Mapping[str, Any], sums: Mapping[str, float]) -> str:
    return f"{budget_of(node)} cut {sums['capped'] / node['frames']:.0%} of frames short"


def budget_of(totals: Mapping[str, Any]) -> str:
    """What keeps a policy from the longer frames that it would choose."""
    in_bytes = totals.get("mean_payload_bytes") is not None
    return "the radio's duty cycle" if in_bytes else "the medium's length budget"


def score_of(node: Mapping[str, Any]) -> tuple[float, tuple[float, float]]:
    """What the target is a level of, and its interval: accuracy, unless it weighs the classes."""
    name = "score" if "score" in node else "accuracy"
    return node[name], node[f"{name}_interval"]
