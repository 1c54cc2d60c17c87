"""A simulator for semantic communication in wireless sensor networks.

`ssac.load`, `ssac.run` and `ssac.sweep` are the Python interface; see `scenarios.api`.

The simulator's packages have generic names. Importing this one ties those names to the packages
beside it, so that a `shared/` or a `channel.py` in the user's folder cannot stand in for them.
"""

import importlib
import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scenarios.api import Run, Scenario, Sweep, load, open_run, run, sweep
    from shared.errors import InputError, RunError

__all__ = ["InputError", "Run", "RunError", "Scenario", "Sweep", "load", "open_run", "run", "sweep"]
__version__ = "0.1.0"

ROOT = Path(__file__).resolve().parent.parent
PACKAGES = ("shared", "channel", "sensor_node", "edge_receiver", "scenarios", "training")


class _OwnPackages:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(ROOT)]) if name in PACKAGES else None


sys.meta_path.insert(0, _OwnPackages())

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import the interface on first use, since every process imports this package."""
        if name not in __all__:
            raise AttributeError(f"module 'ssac' has no attribute '{name}'")
        return getattr(importlib.import_module("scenarios.api"), name)
