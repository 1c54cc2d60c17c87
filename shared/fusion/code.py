"""A camera's code, and the edge's fusion of it. Training runs this on torch, and a run on NumPy.

Symbols are real arrays here, with the two parts of each in turn, and what is received is in units
of the noise's deviation. A run gives every frame an axis of its own before the last two, so that no
matrix product spans frames, and no result depends on what else is in a batch.
"""

from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np

Array = Any  # of NumPy or of torch
# A byte holds two values, of so many levels each.
LEVELS = 16
# Training seldom meets a link above this linear SNR, so the edge takes any such to be at it.
CLEAR_SNR = 30


def clarity(mean_snr: Array) -> Array:
    """The signal's share of what a link of this linear SNR delivers, up to `CLEAR_SNR`."""
    share = mean_snr / (1 + mean_snr)
    most = CLEAR_SNR / (1 + CLEAR_SNR)
    return min(share, most) if isinstance(share, float) else share.clip(None, most)


class Code:
    """What the ways of sending share. `weights` are named arrays of the library `xp`."""

    def __init__(self, weights: Mapping[str, Array], xp: ModuleType = np) -> None:
        self.weights, self.xp = weights, xp
        self.pieces, self.width = weights["start"].shape
        self.states = weights["prior"].shape[1] if "prior" in weights else self.width

    def layers(self, name: str, values: Array) -> Array:
        """A perceptron, with ReLU between its layers."""
        weights, depth = self.weights, 0
        while (matrix := weights.get(f"{name}{depth}")) is not None:
            values = (self.rectify(values) if depth else values) @ matrix + weights[
                f"{name}{depth}_bias"
            ]
            depth += 1
        return values

    def rectify(self, values: Array) -> Array:
        """ReLU."""
        return np.maximum(values, 0) if self.xp is np else values.relu()

    def softmax(self, scores: Array) -> Array:
        """Along the last axis."""
        if self.xp is not np:  # whose own is far quicker to train through
            return scores.softmax(-1)
        odds = np.exp(scores - np.maximum.reduce(scores, -1, keepdims=True))
        return odds / np.add.reduce(odds, -1, keepdims=True)

    def sureness(self, facts: Array) -> Array:
        """The calibrated log-odds that an answer is right, from `facts` `[..., 4]`.

        They are the chance that the network gives its class, the numbers of pieces and of views
        that it was fused from, and the mean of the pieces' `clarity`.
        """
        logs = self.xp.log(facts)
        odds = logs[..., ::3] - self.xp.log(1.001 - facts[..., ::3])
        inputs = self.xp.concatenate([odds / 2, logs[..., 1:3]], axis=-1)
        return odds[..., 0] + self.layers("sureness", inputs)[..., 0]

    def encode(self, message: Array) -> Array:
        """`[..., inputs]` to `[..., pieces, width]`. Each piece has mean power 1."""
        values = self._values(message)
        return values * (2 * (values * values).mean(-1)[..., None] + 1e-9) ** -0.5

    def _values(self, message: Array) -> Array:
        values = message @ self.weights["direct"] + self.layers("encoder", message) / 4
        return values.reshape(*values.shape[:-1], self.pieces, self.width) + self.weights["start"]


class Summed(Code):
    """For a sum over the air, in which every camera has undone its own link's phase."""

    # What stands for the pieces, views and clarity in `sureness`, since the edge cannot tell them.
    HEARD = (1, 1, 0.5)

    def scores(self, received: Array, piece: Array, mean_snr: Array) -> Array:
        """The sum is kept as it came."""
        return received

    def decide(self, received: Array) -> Array:
        """`[..., width]` to logits `[..., classes]`."""
        power = 1 + (received * received).mean(-1)[..., None]
        both = self.xp.concatenate([received * power**-0.5, self.xp.log(power) / 2], axis=-1)
        return self.layers("fuser", both)


class Pilotless(Code):
    """Each piece is told by its direction, whatever its gain, so it needs no pilots.

    The edge keeps a belief over some typical states of each camera. A piece adds its
    log-likelihood to that belief, and a camera's evidence is the log of what it then expects, less
    what it expected before. So a faint view counts for little, and a missing one for nothing.
    `views` marks each view's viewpoint with a 1, as `[..., views, viewpoints]`.
    """

    def scores(self, received: Array, piece: Array, mean_snr: Array) -> Array:
        """`[..., rows, width]` to `[..., rows, states]`. `mean_snr` is linear, `[..., rows, 1]`."""
        xp, weights = self.xp, self.weights
        real, imag = received @ weights["real"][piece], received @ weights["imag"][piece]
        power = (received * received).sum(-1)[..., None] / self.width
        link = xp.concatenate([mean_snr.clip(1e-4), power.clip(0.1)], axis=-1)
        link = xp.log(link.clip(None, CLEAR_SNR))
        trust = xp.exp(self.layers("trust", link / 2)) / (0.5 + power)
        # Less 2, this is close to log I0, the likelihood of a word of known size and unknown phase.
        return xp.sqrt(4 + trust * (real * real + imag * imag))

    def belief(self, scores: Array, views: Array) -> Array:
        """Each view's summed scores `[..., views, states]` to the chances of its states."""
        return self.softmax(views @ self.weights["prior"] + scores)

    def evidence(self, belief: Array, views: Array) -> Array:
        """`[..., views, states]` to `[..., views, evidence]`."""
        return self.xp.log(belief @ self.weights["meaning"]) - views @ self.weights["before"]

    def decide(self, evidence: Array, views: Array) -> Array:
        """`[..., views, evidence]` to logits `[..., 1, classes]`."""
        total = evidence.sum(-2)[..., None, :]
        placed = (evidence * (views @ self.weights["place"])).sum(-2)[..., None, :]
        logits = self.layers("fuser", self.xp.concatenate([total, placed], axis=-1))
        return logits + total[..., : logits.shape[-1]]

    def promise(self, odds: Array, evidence: Array, views: Array, facts: Array) -> Array:
        """The share of the doubt in `odds` `[..., 1, classes]` that each view's next piece removes.

        Doubt is the Brier score that `odds` expect, `1 - sum(odds ** 2)`. `facts` is
        `[..., views, 4]`: whether each was heard, its pieces, the chance of its likeliest state,
        and its link's `clarity`. The result is `[..., views]`.
        """
        xp, weights = self.xp, self.weights
        own = self.softmax(evidence[..., : odds.shape[-1]])
        ask = xp.concatenate([views, facts, own @ odds.mT, (own * own).sum(-1)[..., None]], axis=-1)
        state = [odds, odds @ odds.mT, xp.amax(odds, -1)[..., None], facts[..., :1].mT @ views]
        hidden = xp.concatenate(state, axis=-1) @ weights["state"] + ask @ weights["ask"]
        return 1 / (1 + xp.exp(self.layers("promise", self.rectify(hidden))[..., 0]))


class Digital(Pilotless):
    """A piece is values from -1 to 1, which are rounded to `LEVELS` and arrive intact."""

    def encode(self, message: Array) -> Array:
        return self.xp.tanh(self._values(message))

    def scores(self, received: Array, piece: Array, mean_snr: Array) -> Array:
        return self.layers("reader", received)


# The code for each kind of fusion on analog, and for any on a packet radio.
KINDS: dict[str, type[Code]] = {
    "turns": Pilotless,
    "poll": Pilotless,
    "air": Summed,
    "bytes": Digital,
}


def messages(summary: Array, classes: int, xp: ModuleType = np) -> dict[str, Array]:
    """What each scheme has to say, from a camera's `summary`: its logits, and then features."""
    logits = summary[..., :classes]
    best = xp.amax(logits, -1)[..., None]
    label = (logits == best) * xp.ones_like(logits)
    sure = 1 / (odds := xp.exp(logits - best)).sum(-1)[..., None]
    return {
        "semantic": xp.concatenate([4 * odds * sure, summary / 3], axis=-1),
        "label": 4 * label,
        "label_and_doubt": xp.concatenate([4 * label, 8 * label * (sure - 0.5)], axis=-1),
    }
