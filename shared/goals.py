"""What a policy steers to, in the unit of its table: accuracy, or PSNR over `PSNR_UNIT_DB`."""

import math
from typing import NamedTuple

from shared.bundle import PSNR_UNIT_DB, Table
from shared.config.schema.methods import PolicySpec
from shared.statistics import aim_for


class Goal(NamedTuple):
    """`aim` is the `target` with its margin, and `lost` is what a lost frame scores."""

    target: float
    aim: float
    lost: float = 0.0


def goal_of(policy: PolicySpec, table: Table) -> Goal:
    """`table` is the bundle's `table_for` this policy."""
    margin = getattr(policy, "margin", None)
    if table.grey is None:
        return Goal(policy.target_accuracy, aim_for(policy.target_accuracy, margin, table.images))
    target = (policy.psnr_target_db(labelled=False) or 0) / PSNR_UNIT_DB
    error = table.spread / math.sqrt(table.images)
    return Goal(
        target, target + (0.75 * error if margin is None else margin / PSNR_UNIT_DB), table.grey
    )
