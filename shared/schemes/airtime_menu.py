"""Menus whose lengths are mean channel uses, for frames that may take several attempts."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from shared.schemes.base import Menu, Payload
from shared.signals import LENGTHS, SNR_GRID_DB, Floats

BUDGET_STEP = 1.12


def airtime_budgets(full_length: int) -> NDArray[np.int64]:
    """The mean channel uses that a picture may take, past `LENGTHS` and up to four full frames."""
    steps = np.log(4 * full_length / LENGTHS[-1]) / np.log(BUDGET_STEP)
    return np.asarray((LENGTHS[-1] * BUDGET_STEP ** np.arange(1, steps + 1)).round(), np.int64)


def budgeted_menu(
    budgets: Sequence[int],
    chances: Floats,
    uses: Floats,
    ceilings: Floats,
    make: Callable[[int, int], Payload],
) -> Menu:
    """A menu whose lengths are mean channel uses. Each is the best way to send that fits it.

    `chances` and `uses` are `[frames, ways]`, over all the link's fades. `ceilings` is each frame's
    chance on a perfect link. `make(frame, way)` gives a payload.
    """
    fits = uses[:, None] <= np.maximum(budgets, uses.min(1, keepdims=True))[..., None]
    ways = np.where(fits, chances[:, None], -1).argmax(2)

    def take(lengths: Sequence[int]) -> list[Payload]:
        columns = enumerate(np.searchsorted(budgets, lengths).tolist())
        return [make(place, ways.item(place, column)) for place, column in columns]

    return Menu(flat_pages(np.take_along_axis(chances, ways, 1), ceilings), take)


def flat_pages(chances: Floats, ceilings: Floats) -> Floats:
    """A menu's `chances` from ones that already allow for the link, `[frames, lengths]`."""
    pages = chances[:, None].repeat(len(SNR_GRID_DB), axis=1)
    pages[:, -1, -1] = ceilings  # by which a policy tells how easy an image is
    return np.asarray(pages.clip(0, 1), np.float32)
