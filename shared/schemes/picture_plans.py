"""How a picture's file fills a budget of airtime: its size, the code and the header's length.

The node knows the law of its fades, so it allows for a header that is lost in one, and for a
packet that gets through at a later attempt, when the fade has moved on.
"""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shared import control
from shared.belief import fade_law
from shared.coding import decode_chance
from shared.config.schema import methods
from shared.config.schema.node import Node
from shared.randomness import complex_normal
from shared.schemes.packets import CHECK_BYTES, Adapter
from shared.signals import SNR_GRID_DB, Floats, fade_correlation, from_db, grid_weights, to_db
from shared.split.calibration import USUAL_CONFIDENCE
from shared.split.pace import answer_uses
from shared.wire import Grant

# About as many bits as a picture's header has, and as many channel uses as an answer takes.
HEADER_BITS, ANSWER_USES = 22, 4
# What a lost header may be taken to cost, in symbols. Each gives a length for the header.
WORTHS = np.geomspace(100, 2e5, 12)
# Airtime has a price even within a budget: this share of what a picture adds for so much.
PRICE_SHARE = 0.4
PATHS, KEPT_PLANS = 128, 1024

_SNRS = from_db(SNR_GRID_DB)


class Plan(NamedTuple):
    """For each budget: the file's size and the code as indices, and the header's `worth`.

    `heard` is the chance that the header arrives, and `arrives` that the picture does too.
    """

    size: NDArray[np.intp]
    code: NDArray[np.intp]
    worth: Floats
    heard: Floats
    arrives: Floats


class Planner(Adapter):
    """For one node. A file of each of `sizes`, in bytes, adds `gains` to a doubtful image.

    The node waits `wait_s` longer than the feedback's delay before each further attempt.
    """

    def __init__(
        self,
        node: Node,
        spec: methods.LabelOrFile,
        sizes: list[int],
        gains: Floats,
        budgets: NDArray[np.int64],
        wait_s: float,
    ) -> None:
        super().__init__(node, spec.decoder, spec.margin_db)
        self._node, self._attempts, self._budgets = node, spec.attempts, budgets
        self._pause_s = wait_s + node.feedback.delay_s
        self.repeats = node.may_repeat and spec.attempts > 1
        options = [(code, size) for size in sizes for code in self.codes]
        self._gains = np.repeat(gains, len(self.codes))
        self._cliffs = np.array([self._cliff(*option) for option in options]).T
        symbols = [code.symbols(size + CHECK_BYTES) for code, size in options]
        self._once = np.array([n + self.pilots(n) for n in symbols])
        self._fades = False
        self._plans: dict[object, Plan] = {}
        self._faded = lru_cache(16)(self._after_fades)

    def update(self, grant: Grant) -> None:
        super().update(grant)
        self._fades = self._node.scattered_share > 0

    @property
    def mean_db(self) -> float:
        """The link's mean SNR, as of the latest grant."""
        return self._belief.mean_db

    def _outlook(self, grant: Grant) -> tuple[Floats, Floats]:
        """From the belief's grid, whose few values let plans be kept."""
        grid, weights = SNR_GRID_DB[self.belief > 0], self.belief[self.belief > 0]
        # The grid is coarser than a cliff. Take away the spread that it alone adds.
        mean = float(weights @ grid)
        variance, added = weights @ (grid - mean) ** 2, mean % 1 * (1 - mean % 1)
        if self._exact or variance - added < 1e-3:
            return np.array([grant.snr_estimate_db if self._exact else mean]), np.ones(1)
        return mean + (grid - mean) * np.sqrt(1 - added / variance), weights

    def plan(self) -> Plan:
        """For the latest grant, or for a link that was assumed and so does not fade."""
        mean_db = self.mean_db if self._fades else None
        if (key := (mean_db, self._snr_db.tobytes(), self._weights.tobytes())) not in self._plans:
            if len(self._plans) == KEPT_PLANS:
                self._plans.clear()
            self._plans[key] = self._search(mean_db)
        return self._plans[key]

    def _search(self, mean_db: float | None) -> Plan:
        """Tries every header with every size and code. Arrays are `[headers, sizes * codes]`."""
        headers = [control.best_symbols(HEADER_BITS, self.belief, worth) for worth in WORTHS]
        heard = self._heard(headers, mean_db) * self._weights
        done = (heard @ self._decoded(mean_db)).swapaxes(0, 1)
        heard, arrives = heard.sum(2).T, done[:, -1]
        if self.repeats:
            sent = np.array(headers) * (1 + (1 - heard[:, :-1]).sum(1))
            going, answer = 1 - done, int(answer_uses(self._node, to_db(self.belief @ _SNRS)))
        else:
            sent, going, answer = np.array(headers), heard[..., None] - done, ANSWER_USES
        spent = (sent[:, None] + (self._once + answer) * (1 + going[:, :-1].sum(1))).ravel()
        values = (USUAL_CONFIDENCE * heard[:, -1:] + arrives * self._gains).ravel()
        order = spent.argsort(kind="stable")
        records = order[np.diff(np.maximum.accumulate(values[order]), prepend=-np.inf) > 0]
        fits = spent[records] <= self._budgets[:, None]
        best = ((values[records] - USUAL_CONFIDENCE) * fits).max(1, initial=0)
        net = values[records] - (PRICE_SHARE * best / self._budgets)[:, None] * spent[records]
        chosen, fitting = records[np.where(fits, net, -np.inf).argmax(1)], fits.any(1)
        header, option = np.divmod(chosen, len(self._once))
        size, code = np.divmod(option, len(self.codes))
        chances = heard[header, -1] * fitting, arrives[header, option] * fitting
        return Plan(size, code, WORTHS[header], *chances)

    def _heard(self, headers: list[int], mean_db: float | None) -> Floats:
        """`[attempts, headers, SNRs that the first may meet]`: the chance that it has arrived."""
        losses = 1 - np.array(list(map(_header_arrival, headers)))
        again = lost = losses @ grid_weights(self._met_db[:, None]).T
        if mean_db is not None:
            apart_s = np.median(self._once) * self._node.symbol_s + self._pause_s
            alike = fade_correlation(apart_s * self._node.doppler_hz) ** 2
            usual = losses @ fade_law(mean_db, self._node.scattered_share)
            again = alike * lost + (1 - alike) * usual[:, None]
        repeats = np.arange(self._attempts)[:, None, None] * self.repeats
        return np.asarray(1 - lost * again**repeats)

    @property
    def _met_db(self) -> Floats:
        return np.asarray(self._snr_db + self._margin_db)

    def _decoded(self, mean_db: float | None) -> Floats:
        """`[attempts, SNRs that the first may meet, options]`: the chance to have decoded."""
        attempts = np.arange(1, 1 + (self._attempts if mean_db is None else 1))
        combined_db = self._snr_db[:, None] + to_db(attempts)[:, None, None]
        decoded = decode_chance(combined_db, *self._cliffs)
        if mean_db is None:
            return decoded
        later = grid_weights(self._met_db[:, None]) @ self._faded(mean_db)[1:]
        return np.maximum.accumulate(np.concatenate([decoded, later]))

    def _after_fades(self, mean_db: float) -> Floats:
        """`_decoded` for all of `SNR_GRID_DB`, on a fading link with this mean."""
        node = self._node
        cycles = (self._once * node.symbol_s + self._pause_s) * node.doppler_hz
        cycles = 2 ** (np.round(2 * np.log2(cycles.clip(1e-3, 1))) / 2)
        chances = decode_chance(SNR_GRID_DB[:, None] - self._margin_db, *self._cliffs)
        decoded = np.empty((self._attempts, *chances.shape), np.float32)
        for apart in np.unique(cycles).tolist():
            law = _combined(mean_db, node.scattered_share, apart, self._attempts)
            decoded[..., cycles == apart] = law @ chances[:, cycles == apart]
        return decoded


@cache
def _header_arrival(symbols: int) -> Floats:
    return np.array([1 - control.error_rate(HEADER_BITS, symbols, s) for s in _SNRS.tolist()])


def _combined(mean_db: float, scattered_share: float, cycles: float, attempts: int) -> Floats:
    """The law of the SNR summed over attempts that are `cycles` of the Doppler shift apart.

    It is `[attempts, the first one's SNR, the sum's]`, both on `SNR_GRID_DB`.
    """
    turns = np.arange(attempts)
    alike = fade_correlation(cycles * (turns[:, None] - turns))
    powers, shapes = np.linalg.eigh(alike - np.outer(alike[0], alike[0]))
    draws = complex_normal(0, np.arange(attempts * PATHS)).reshape(attempts, PATHS)
    mean, kept = from_db(mean_db), alike[0][:, None, None]
    fresh = (shapes * np.sqrt(mean * scattered_share * powers.clip(0))) @ draws
    direct = np.sqrt(mean * (1 - scattered_share))
    gains = (1 - kept) * direct + kept * np.sqrt(_SNRS)[:, None] + fresh[:, None]
    sums_db = to_db((gains.real**2 + gains.imag**2).cumsum(0))
    return grid_weights(sums_db.reshape(-1, PATHS)).reshape(attempts, len(_SNRS), -1)
