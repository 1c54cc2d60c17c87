"""The price's control law, on a made-up link whose accuracy falls evenly with the price's log."""

import numpy as np
import pytest

from sensor_node.pricing import MEMORY_FRAMES, PRICES, Pricer


@pytest.mark.parametrize("ease", [-0.03, 0.0, 0.03])
def test_a_long_run_holds_its_aim_on_images_unlike_the_calibration(ease):
    pricer, accuracies, scores = Pricer(0.9), np.linspace(0.7, 1, len(PRICES), dtype="f4"), []
    for _ in range(3 * MEMORY_FRAMES):
        place, share = pricer.solve(accuracies, ease)
        accuracy = share * accuracies[place - 1] + (1 - share) * accuracies[place]
        pricer.debt += 0.9 - accuracy
        scores.append(accuracy + ease)
    by_thousand = np.reshape(scores, (-1, 1000)).mean(1)
    assert by_thousand[2:] == pytest.approx(0.9, abs=0.002)
