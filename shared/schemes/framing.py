"""What a node's frames need beside their payload: pilots, a header, beacons and reports.

The edge learns a frame's length in one of four ways, and a node pays only for its own:

- It is constant, and part of the set-up.
- The node announces a plan of lengths now and then, and holds to it.
- The edge finds it by listening, if the scheme can and no slot has to be reserved.
- A header carries it.
"""

import math
from functools import lru_cache

import numpy as np

from shared.belief import beacon_symbols, fade_law
from shared.config.schema.node import Node
from shared.config.schema.scenario import Scenario
from shared.schemes.base import Scheme
from shared.signals import SNR_GRID_DB, Floats, from_db, pilot_count
from shared.wire import Outfit

# A plan names a length, and in eighths how often the next one takes its place.
PLAN_STEPS = 8
USUAL_HEADER = 12  # channel uses, with its acknowledgement
# The share of its airtime that a node spends on hearing a mean SINR that moves.
REPORT_SHARE = 0.05
PILOT_CHOICES = (1, 2, 4, 8, 16)


class Framing:
    """Follows from the scenario alone, so both ends of a link know it."""

    def __init__(self, node: Node, scheme: Scheme, scenario: Scenario) -> None:
        policy, medium, lengths = node.policy, scenario.medium, scheme.lengths
        self._scheme, self._least_bits = scheme, medium.header_bits
        capture = "periodic" if node.group.is_periodic else "poisson"
        self._address_bits = medium.address_bits(capture, scenario.node_count)
        varies = len(lengths) > 1 and policy.varies if lengths else scheme.length_bits > 0
        length_bits = (len(lengths) - 1).bit_length() if lengths else scheme.length_bits
        headed = bool(self._address_bits or self._least_bits)
        # A reserved slot cannot follow the fade cheaply.
        pays = not scheme.chooses_by_image and (
            medium.slot_bits > 0 or (node.is_steady and not _following_pays(node, scheme, headed))
        )
        self.holds = bool(lengths) and varies and policy.holds(pays)
        self.is_agreed = self.holds or not varies
        self.plan_bits = length_bits + (PLAN_STEPS - 1).bit_length() * policy.mixes_lengths
        self._length_bits = 0 if self.is_agreed else length_bits
        self._blind = scheme.finds_length
        self._blind &= not (self.is_agreed or headed or medium.slot_bits or policy.must_pause)
        self._pilots = node.estimate.pilots if scheme.needs_pilots else 0
        # A node that has no fades to follow keeps to a few lengths.
        learnt = scheme.learns_lengths and node.is_steady and not node.foresees_fades
        self.page = _page(scheme, self._pilots, self._blind and not learnt)
        share: float | None = None
        if self.is_agreed and not (node.estimate.is_exact or scheme.reads_estimate):
            share = REPORT_SHARE * (varies or headed or (not lengths and scheme.reads_mean))
        steers = bool(lengths) and varies
        self.outfit = Outfit(
            int(scheme.macs),
            share,
            policy.reports_wanted() if steers else "none",
            lengths[-1] if steers and policy.keeps_budget else 0,
            bool(self._address_bits or self._length_bits),
            node.is_steady,
        )

    def pilots(self, ends: list[int]) -> list[int]:
        """For each segment of a frame that pauses and stops at `ends`. Empty if it sends none."""
        if self._pilots == 0:
            return []
        sizes = (end - start for start, end in zip([0, *ends], ends, strict=False))
        return [pilot_count(n, self._pilots or _best_pilots(self._scheme, n)) for n in sizes]

    def header(self, ends: list[int], extra: bytes) -> tuple[int, int]:
        """The bits of a frame's header, and how far the edge listens if it must find the length."""
        if self._blind and len(ends) == 1 and not extra:
            return 0, self._scheme.window
        # Rounds need their spacing told as well, unless the scheme sets that itself.
        fields = self._length_bits * (2 if len(ends) > 1 and self._scheme.lengths else 1)
        return max(self._least_bits, self._address_bits + fields + 8 * len(extra)), 0


def _following_pays(node: Node, scheme: Scheme, headed: bool) -> bool:
    """Whether a steady link's fades are worth a beacon for each frame."""
    link = node.group.link
    if not node.foresees_fades:
        return False
    if (snr_db := link.surveyed_snr_db()) is None or not scheme.lengths:
        return True
    heard = from_db(snr_db + node.louder_db)
    told = int(beacon_symbols(heard)) * (not node.estimate.is_exact)
    told += USUAL_HEADER * (headed or not scheme.finds_length)
    target = node.policy.target_accuracy
    held, followed = _mean_lengths(scheme, snr_db, node.scattered_share, target)
    return not held < followed + told


@lru_cache(maxsize=256)
def _mean_lengths(
    scheme: Scheme, snr_db: float, share: float, target: float
) -> tuple[float, float]:
    """The mean length for a target: one for all fades, and the best for each, known to 2 dB."""
    law, lengths = fade_law(snr_db, share), np.array(scheme.lengths)
    held = np.interp(target, np.maximum.accumulate(law @ scheme.table(0)), lengths, right=np.inf)
    rows = np.arange(len(law))
    page = sum(scheme.blind_table()[(rows + off).clip(0, rows[-1])] for off in (-2, 0, 2)) / 3
    prices = np.geomspace(100, 0.02, 100)[:, None, None] / lengths[-1]
    best = (page - prices * lengths).argmax(2)
    accuracies = np.take_along_axis(np.transpose(page), best, 0) @ law
    return float(held), float(np.interp(target, accuracies, lengths[best] @ law, right=np.inf))


@lru_cache(maxsize=256)
def _page(scheme: Scheme, pilots: int | None, blind: bool) -> Floats:
    """The accuracy that these frames really get, as `[SNR_GRID_DB, lengths]`."""
    if blind:
        return scheme.blind_table()
    if pilots is not None or not scheme.lengths:
        return scheme.table(pilots or 0)
    pages = {count: scheme.table(count) for count in PILOT_CHOICES}
    best = [pages[_best_pilots(scheme, n)][:, column] for column, n in enumerate(scheme.lengths)]
    return np.stack(best, axis=1)


@lru_cache(maxsize=4096)
def _best_pilots(scheme: Scheme, symbols: int) -> int:
    """The pilots with which this length first works for the least energy, by the scheme's table.

    A policy picks a length for its link, so this suits the link too, and needs no signal.
    """
    column = min(int(np.searchsorted(scheme.lengths, symbols)), len(scheme.lengths) - 1)
    if column < 0 or np.isnan(works := 0.95 * scheme.table(0)[-1, column]):
        return min(PILOT_CHOICES, key=lambda count: abs(count - math.sqrt(2 * symbols)))

    def energy_db(count: int) -> float:
        rising = np.maximum.accumulate(scheme.table(count)[:, column])
        needed_db = float(np.interp(works, rising, SNR_GRID_DB))
        return needed_db + 10 * math.log10(symbols + pilot_count(symbols, count))

    return min(PILOT_CHOICES, key=energy_db)
