from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from shared.bundle import Bundle
from shared.networks.split import PictureEncoder
from shared.randomness import complex_normal
from shared.signals import SNR_GRID_DB
from shared.split.calibration import arrival_table
from shared.split.frames import Framer
from shared.split.habits import Habits
from shared.split.layout import EVIDENCE, Layout

CODE = Bundle("fashion").label_code
FRAMER = Framer(32, CODE)


@torch.no_grad()
def some_maps(size=32):
    torch.manual_seed(0)
    return PictureEncoder(size, 3)(torch.rand(1, 3, size, size), torch.zeros(1))[0].numpy()


def heard(frames, gains, width=2048):
    received = complex_normal(5, np.arange(len(frames) * width)).reshape(len(frames), width)
    for row, frame, gain in zip(received, frames, np.broadcast_to(gains, len(frames)), strict=True):
        row[: len(frame)] += gain * frame
    return received


def test_lengths_count_the_evidence_too():
    assert Layout(32).lengths == [144, 208, 256, 384, 512, 640, 768, 1024, 1536, 2048]


@settings(max_examples=8)
@given(st.integers(6, 20))
def test_every_increment_has_power_1_and_its_share_of_evidence(side):
    framer = Framer(4 * side, CODE)
    ends = framer.layout.lengths
    power = np.abs(framer.write(ends[-1], 3, 2, some_maps(4 * side))) ** 2
    assert [part.mean() for part in np.split(power, ends[:-1])] == pytest.approx([1] * 10, abs=1e-4)
    assert tuple(np.searchsorted(framer.layout.evidence, ends)) == EVIDENCE


def test_a_nested_frame_is_a_prefix_of_the_longest():
    framer, maps = Framer(32, CODE, nested=True), some_maps()
    whole = framer.write(2048, 7, 1, maps)
    for length in framer.lengths:
        own = framer.write(length, 7, 1, None if length in framer.short else maps)
        assert np.array_equal(own, whole[:length])


@pytest.mark.parametrize("snr_db", [12, 25, 50])
def test_the_edge_finds_length_class_and_doubt_untold(snr_db):
    maps, lengths = some_maps(), np.array(FRAMER.lengths[7:])
    labels, levels = np.arange(len(lengths)) % 10, np.arange(len(lengths)) % 4
    frames = [
        FRAMER.write(*each, None if each[0] in FRAMER.short else maps)
        for each in zip(lengths.tolist(), labels, levels, strict=True)
    ]
    gains = 10 ** (snr_db / 20) * np.exp(1j * np.arange(len(frames)))
    words, found, _ = FRAMER.read(heard(frames, gains), 0 * lengths)
    long = lengths > FRAMER.short[-1]
    assert np.array_equal(found, lengths)
    assert np.array_equal(words.sum(2).argmax(1), labels)
    assert np.array_equal(words.sum(1).argmax(1)[long], levels[long])


@pytest.mark.parametrize(("length", "snr_db"), [(4, 4), (16, -3), (128, -12), (256, -2)])
def test_the_class_arrives_as_often_as_forecast(length, snr_db):
    labels, maps = np.arange(1500) % 10, None if length in FRAMER.short else some_maps()
    frames = [FRAMER.write(length, label, 3, maps) for label in labels]
    words = FRAMER.read(heard(frames, 10 ** (snr_db / 20)), 0 * labels).words
    row, column = int(snr_db - SNR_GRID_DB[0]), FRAMER.lengths.index(length)
    forecast = arrival_table(FRAMER, CODE, blind=True)[row, column]
    assert 0.6 < forecast < 0.98
    assert np.mean(words.sum(2).argmax(1) == labels) == pytest.approx(forecast, abs=0.04)


def test_an_edge_that_learns_a_nodes_lengths_does_as_well_in_fades_as_if_told():
    labels, lengths = np.arange(1500) % 10, np.tile([64, 80, 80], 500)
    frames = [FRAMER.write(*each, 0) for each in zip(lengths.tolist(), labels, strict=True)]
    received = heard(frames, complex_normal(9, np.arange(1500)) * 10 ** (-5 / 20))
    learning = partial(Habits().weigh, [0] * 1500)
    told, learnt, unlearnt = (
        np.mean(FRAMER.read(received, *how).words.sum(2).argmax(1) == labels)
        for how in ([lengths], [0 * lengths, learning], [0 * lengths])
    )
    assert unlearnt + 0.02 < learnt == pytest.approx(told, abs=0.01)


def test_a_new_length_is_found_at_once_however_frames_are_batched():
    lengths, nodes = np.array([128, 4] * 100 + [4, 512]), [0, 1] * 101
    maps = some_maps()
    frames = [FRAMER.write(n, 3, 0, maps if n > 128 else None) for n in lengths.tolist()]
    received, whole, split = heard(frames, 4), Habits(), Habits()
    together = FRAMER.read(received, 0 * lengths, partial(whole.weigh, nodes))
    for part in (slice(0, 7), slice(7, None)):
        apart = FRAMER.read(received[part], 0 * lengths[part], partial(split.weigh, nodes[part]))
        assert np.array_equal(apart.words, together.words[part])
    assert np.array_equal(together.length, lengths)


def test_rounds_are_each_equalised_by_their_own_gain():
    maps, ends = some_maps(), [512, 1024]
    gains = np.repeat([30j, -100], 512)
    received = heard([gains * FRAMER.write(1024, 4, 0, maps)], 1)
    words = FRAMER.read(received, np.array([512])).words
    found, snr = FRAMER.equalise(received[0], words[0], ends, np.eye(2))
    assert np.abs(found[:32] - maps[:32]).max() < 0.15
    assert not found[32:].any()
    assert snr == pytest.approx([900] * 5 + [10_000] * 3 + [0] * 2, rel=0.02)
