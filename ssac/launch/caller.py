"""A run in a notebook or a script leaves the global state of that process as it found it."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np


@contextmanager
def undisturbed() -> Iterator[None]:
    """Restore the global generators, and torch's threads. Torch counts only if already imported."""
    with ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state(legacy=False))
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_num_threads, torch.get_num_threads())
            devices = torch.cuda.device_count() if torch.cuda.is_initialized() else 0
            restore.enter_context(torch.random.fork_rng(range(devices), device_type="cuda"))
        yield
