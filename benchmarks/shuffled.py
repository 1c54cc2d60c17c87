"""The control for Pre-Net: the same policy, told about another image."""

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

    def choose(self, grant: Grant, chances: Floats) -> Choice:
        chances, self._previous = self._previous, chances
        return super().choose(grant, chances)
