"""What a run needs of a `fusion` bundle: the cameras' network, and one of its codes."""

import re
from functools import cached_property
from typing import Any

import numpy as np

from shared.bundle import Bundle
from shared.data.workload import Workload
from shared.errors import InputError
from shared.fusion.code import KINDS
from shared.inference import SensorModel
from shared.memo import Memo
from shared.signals import Floats

KEPT_BYTES = 2**26
BYTES = "bytes"  # the way of sending on a packet radio, whatever the kind of fusion


def code_file(message: str, way: str, size: int) -> str:
    """The file of a scheme's code for one way of sending, with `size` symbols or bytes a piece."""
    return f"{message}-{way}-{size}.safetensors"


class ViewModel(SensorModel):
    """The summaries of recent views are kept, since events repeat."""

    def __init__(self, bundle: Bundle) -> None:
        super().__init__(bundle)
        self._summaries: Memo[tuple[int, int], Floats] = Memo(KEPT_BYTES)
        self._codes: dict[str, Any] = {}

    @cached_property
    def _wide_head(self) -> dict[str, Floats]:
        return {name: weights.astype(np.float32) for name, weights in self._head.items()}

    def summaries(self, workload: Workload, events: list[int], view: int) -> Floats:
        """`[events, 1, values]`: a camera's logits for what it sees, and then its features."""
        head = self._wide_head

        def summary(place: int) -> Floats:
            features = self.features(workload.view(events[place], view))
            hidden = features @ head["hidden"] + head["place"][view]
            return np.asarray(hidden.clip(0) @ head["summary"] + head["bias"])

        keys = [(event, view) for event in events]
        return np.array(self._summaries.each(keys, lambda new: map(summary, new)))[:, None]

    def code(self, message: str, way: str, size: int) -> tuple[str, Any]:
        """A code's file, and its `Code`. Bytes come in one size, and then `size` is ignored."""
        found = (
            re.fullmatch(rf"{message}-{way}-(\d+)\..*", n) for n in self.bundle.manifest.checksums
        )
        sizes = sorted(int(match[1]) for match in found if match)
        if not sizes or (way != BYTES and size not in sizes):
            raise InputError(
                f"fusion.symbols is {size}, and for '{way}' this model sends "
                f"{', '.join(map(str, sizes)) or 'nothing'}."
            )
        name = code_file(message, way, sizes[0] if way == BYTES else size)
        if name not in self._codes:
            weights = self.bundle.tensors(name)
            self._codes[name] = KINDS[way]({k: v.astype(np.float32) for k, v in weights.items()})
        return name, self._codes[name]
