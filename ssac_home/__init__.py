"""Where the simulator is installed, and its version. It imports nothing of the simulator's.

The simulator's packages have generic names. Importing this one ties those names to the packages
beside it, so that a `shared/` or a `channel.py` in the user's folder cannot stand in for them.
"""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

__version__ = "0.2.0"

ROOT = Path(__file__).resolve().parent.parent
PACKAGES = ("shared", "channel", "sensor_node", "edge_receiver", "scenarios", "training")


class _OwnPackages:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(ROOT)]) if name in PACKAGES else None


sys.meta_path.insert(0, _OwnPackages())
