"""A policy of your own. plugins.yaml uses it."""

from sensor_node.policies import Choice, Context, Policy
from shared.signals import Floats
from shared.wire import Grant


class ConstantEnergy(Policy):
    """Sends the shortest length whose symbols times estimated SNR reach `energy`."""

    def __init__(self, context: Context, energy: float = 10.0) -> None:
        super().__init__(context)
        self.energy = energy

    def choose(self, grant: Grant, chances: Floats) -> Choice:
        wanted, lengths = self.energy / 10 ** (grant.snr_estimate_db / 10), self.context.lengths
        return Choice(next((length for length in lengths if length >= wanted), lengths[-1]))
