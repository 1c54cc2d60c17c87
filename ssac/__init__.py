"""A simulator for semantic communication in wireless sensor networks.

`ssac.load`, `ssac.run`, `ssac.sweep` and `ssac.adopt` are the Python interface; see `ssac.api`.
"""

import importlib
from typing import TYPE_CHECKING

from ssac_home import __version__ as __version__

if TYPE_CHECKING:
    from shared.errors import InputError, RunError
    from ssac.api import Run, Scenario, Sweep, adopt, load, open_run, run, sweep

__all__ = [
    "InputError",
    "Run",
    "RunError",
    "Scenario",
    "Sweep",
    "adopt",
    "load",
    "open_run",
    "run",
    "sweep",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import the interface on first use, so that the commands start without pandas."""
        if name not in __all__:
            raise AttributeError(f"module 'ssac' has no attribute '{name}'")
        return getattr(importlib.import_module("ssac.api"), name)
