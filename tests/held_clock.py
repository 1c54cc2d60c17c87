"""Stop a real run's clock early, by a plugin, until the test lets it go on.

A busy machine could otherwise finish the run before a test has harmed it.
"""

from pathlib import Path

from channel.simulation import Simulation

HELD_AT_S = 1.5


def hold_clock(folder):
    """The options of a command whose clock is held, and the call that lets it go on."""
    plugin, go = folder / "held.py", folder / "go"
    plugin.write_text(f"from tests.held_clock import hold\nhold({str(go)!r})\n")
    return ("--plugin", plugin), go.touch


def hold(until):
    turn = Simulation.turn

    def held(self, until_s, flush):
        return turn(self, until_s if Path(until).exists() else min(until_s, HELD_AT_S), flush)

    Simulation.turn = held
