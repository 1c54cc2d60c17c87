"""The control for Pre-Net: the same policy, told about another image."""

from typing import Any

import numpy as np

from sensor_node.policies import Choice, Context
from sensor_node.pssg import Pssg
from shared.config.schema import methods
from shared.signals import Floats
from shared.wire import Grant


class Shuffled(Pssg):
    """Images come in random order, so the previous frame's prediction is a shuffled one."""

    def __init__(self, context: Context) -> None:
        super().__init__(context, methods.Pssg(target_accuracy=context.node.policy.target_accuracy))
        self._previous = context.table

    @classmethod
    def choose_each(
        cls, policies: list[Any], grants: list[Grant], chances: Floats, beliefs: Floats
    ) -> list[Choice]:
        late = np.empty_like(chances)
        for row, policy in enumerate(policies):
            late[row], policy._previous = policy._previous, chances[row]
        return super().choose_each(policies, grants, late, beliefs)
