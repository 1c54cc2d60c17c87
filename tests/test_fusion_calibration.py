"""A poll stops where it is sure, and must be as right there as it is sure."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from shared.fusion.code import Pilotless, clarity, messages
from tests.helpers import simulate
from tests.test_fusion import scene
from training.recipes.fusion.calibration import calibrate
from training.recipes.fusion.codes import (
    Learner,
    Links,
    Shape,
    poll,
    receive,
    some_views,
    train_code,
)
from training.recipes.split.fitting import Schedule

CLASSES, VIEWS = 4, 3


def events(count, shared_error):
    """Each view's logits are its class's mark, its own error, and one that all views share."""
    labels = torch.arange(count) % CLASSES
    errors = torch.randn(count, VIEWS, CLASSES) + shared_error * torch.randn(count, 1, CLASSES)
    logits = 2 * functional.one_hot(labels)[:, None] + errors
    return messages(logits, CLASSES, torch)["label"], labels


def test_a_code_that_has_learnt_too_easy_events_is_calibrated_wherever_a_poll_stops(tmp_path):
    torch.manual_seed(0)
    learner = Learner(Shape(Pilotless, 4, 2, True), CLASSES, VIEWS, CLASSES)
    plan = Schedule(80, 128, 2e-2)
    train_code("Training", learner, *events(4000, 0), 0, plan, tmp_path / "code")
    code = calibrate(learner, *events(9000, 0.8), 0)
    message, labels = events(9000, 0.8)
    (said, views), claims = some_views(message), []
    for snr_db in (0, 40):
        links = Links.steady(len(labels), VIEWS, snr_db)
        with torch.no_grad():
            polled = poll(code, receive(code, said, links), views, links, 2 * VIEWS)
        for price in (0.02, 0.06, 0.2):
            stop = torch.arange(len(labels)), (polled.promised[:, 1:] > price).cumprod(1).sum(1)
            (top, guess), heard = polled.logits[stop].softmax(1).max(1), polled.heard[stop]
            facts = [top, heard.sum(1), heard.sign().sum(1), clarity(links.mean_snr[:, 0])]
            sure = code.sureness(torch.stack(facts, dim=1)).sigmoid().mean().item()
            accuracy = (guess == labels).float().mean().item()
            assert sure == pytest.approx(accuracy, abs=0.015)
            claims.append(top.mean().item() - accuracy)
    assert np.mean(claims) > 0.05


@pytest.mark.parametrize(("scheme", "snr_db"), [("semantic", 0), ("semantic", 40), ("label", 0)])
def test_a_poll_ends_on_its_target(scheme, snr_db):
    """Each of the sample's 2,000 images comes once."""
    _, summary = simulate(scene("poll", snr_db, target=0.84, scheme=scheme, duration_s=200))
    assert 0.83 < summary["event_accuracy"] < 0.865
