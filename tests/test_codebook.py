"""Codes with no pilots and no header, against theory and against sums done the long way."""

import numpy as np
import pytest
from scipy import stats

from shared.bundle import Bundle, shipped_models
from shared.codebook import Codebook
from shared.control import error_rate
from shared.label_code import LabelCode, design
from shared.schemes.arrivals import Arrivals
from shared.schemes.pilotless import Reader
from shared.signals import LENGTHS, SNR_GRID_DB
from shared.wire import Segment

LABEL = Bundle("fashion").label_code
# A split model's short frames are the label code itself, and its long ones are meant to beat it.
COMPACT = [name for name in shipped_models() if Bundle(name).manifest.recipe == "compact"]
ZERO_DB = SNR_GRID_DB.tolist().index(0)


def noise(rng, *shape):
    pairs = rng.standard_normal((*shape, 2), dtype=np.float32) * 0.5**0.5
    return pairs.view(np.complex64)[..., 0]


def send(rng, words, length, snr, frames):
    """Labels, and rows of the code's full width in which a frame meets a gain of any phase."""
    labels, rows = np.arange(frames) % len(words), noise(rng, frames, LENGTHS[-1])
    gains = np.sqrt(snr) * np.exp(2j * np.pi * rng.random((frames, 1)))
    rows[:, :length] += gains * words[labels, :length]
    return labels, rows


def test_with_room_the_label_code_is_orthogonal_and_errs_as_theory_says():
    words = design(8, (12,))
    assert words @ words.conj().T == pytest.approx(12 * np.eye(8), abs=1e-4)
    arrival = LabelCode(8, trials=4000).arrival(nested=False)[:, LENGTHS.index(12)]
    theory = [1 - error_rate(3, 12, 10 ** (snr_db / 10)) for snr_db in SNR_GRID_DB]
    assert arrival == pytest.approx(theory, abs=0.02)


def test_the_shipped_label_code_is_the_one_that_would_be_worked_out():
    fresh = LabelCode(10)
    for nested, blind in ((False, False), (True, True)):
        assert fresh.arrival(nested, blind) == pytest.approx(LABEL.arrival(nested, blind), abs=0.05)


@pytest.mark.parametrize(("classes", "length", "overlap"), [(4, 2, 1 / 3), (7, 3, 2 / 9)])
def test_the_design_meets_welchs_bound_where_a_code_can(classes, length, overlap):
    words = design(classes, (length,))
    squares = np.abs(words @ words.conj().T / length - np.eye(classes)) ** 2
    assert squares.max() == pytest.approx(overlap, abs=0.005)


@pytest.mark.parametrize("blind", [False, True])
@pytest.mark.parametrize(("length", "snr_db"), [(2, 12), (4, 4), (12, -1), (96, -11)])
def test_the_stored_tables_hold_for_a_gain_of_any_phase(length, snr_db, blind):
    words = LABEL.nested.words[LENGTHS[-1]]
    labels, rows = send(np.random.default_rng(0), words, length, 10 ** (snr_db / 10), 8000)
    guesses = LABEL.nested.decode(rows, None if blind else length).chances.argmax(1)
    stored = LABEL.arrival(True, blind)[ZERO_DB + snr_db, LENGTHS.index(length)]
    assert np.mean(guesses == labels) == pytest.approx(stored, abs=0.015)


def test_a_strong_frame_shows_its_length_and_snr():
    _, rows = send(np.random.default_rng(0), LABEL.nested.words[LENGTHS[-1]], 7, 100.0, 200)
    decision = LABEL.nested.decode(rows)
    assert set(decision.length) == {7}
    assert decision.snr.mean() == pytest.approx(100, rel=0.02)


@pytest.mark.parametrize("name", COMPACT)
def test_the_label_is_a_fair_rival_and_not_knowing_the_length_has_a_cost(name):
    bundle = Bundle(name)
    table, code = bundle.table, bundle.label_code
    known, blind = np.array(table.accuracy[0]), np.array(table.blind)
    label = code.accuracy(code.arrival(nested=False), table.clean_accuracy)
    useful = known > 0.5  # hopeless cells are measured with few frames
    assert np.all((label > known - 0.015)[useful])
    assert np.all((blind < known + 0.015)[useful])
    assert blind[ZERO_DB, LENGTHS.index(8)] < known[ZERO_DB, LENGTHS.index(8)] - 0.03
    assert known[ZERO_DB, LENGTHS.index(10)] > 0.97 * table.clean_accuracy


@pytest.mark.parametrize("snr", [1e-6, 1.0, 1e12])
def test_a_frames_result_does_not_depend_on_its_batch(snr):
    rng, codebook = np.random.default_rng(0), Bundle("fashion").codebook
    _, rows = send(rng, codebook.words[LENGTHS[-1]], 12, snr, 150)
    lengths = rng.choice(LENGTHS, len(rows))
    for decode in (
        lambda some: codebook.decode(rows[some]),
        lambda some: codebook.decode(rows[some], lengths[some]),
        lambda some: codebook.decode_rounds(
            rows[some], [4, 5, 12], 0.8 + 0.2 * np.eye(3), snr, 0.5
        ),
        lambda some: codebook.decode_rounds(rows[some], [4, 12]),
    ):
        whole = decode(slice(None))
        assert whole.chances.sum(1) == pytest.approx(1, abs=1e-5)
        for some in (slice(37, 38), slice(3, 20), rng.permutation(150)[:90]):
            for column, part in zip(whole, decode(some), strict=True):
                assert np.array_equal(column[some], part)


@pytest.mark.parametrize("steady", [0.0, 0.6])
def test_rounds_have_the_likelihood_of_their_joint_law(steady):
    rng, words, snr = np.random.default_rng(0), LABEL.nested.words[8], 0.7
    correlation = np.array([[1, 0.9, 0.7], [0.9, 1, 0.9], [0.7, 0.9, 1]])
    rounds = np.repeat([0, 1, 2], [3, 1, 4])
    row = noise(rng, 8) + words[3]
    likelihoods = []
    for word in words:
        spread = np.eye(8) + snr * (correlation - steady)[rounds][:, rounds] * np.outer(
            word, word.conj()
        )
        real = np.block([[spread.real, -spread.imag], [spread.imag, spread.real]]) / 2
        rests = row - np.sqrt(snr * steady) * np.exp(0.1j * np.pi * np.arange(20))[:, None] * word
        likelihoods.append(
            stats.multivariate_normal(cov=real).pdf(np.hstack([rests.real, rests.imag])).sum()
        )
    chances = LABEL.nested.decode_rounds(row[None], [3, 4, 8], correlation, snr, steady).chances
    assert chances[0] == pytest.approx(likelihoods / np.sum(likelihoods), abs=0.015)


def test_rounds_on_one_gain_are_decided_as_one_piece():
    _, rows = send(np.random.default_rng(0), LABEL.nested.words[12], 12, 0.5, 300)
    whole, split = LABEL.nested.decode(rows, 12), LABEL.nested.decode_rounds(rows, [2, 7, 12])
    assert np.array_equal(whole.chances.argmax(1), split.chances.argmax(1))


def test_a_word_stands_for_its_mix_of_classes():
    words, mixes = design(2, (4,)), np.array([[0.9, 0.1, 0.0], [0.0, 0.4, 0.6]])
    decision = Codebook({4: words}, mixes).decode(np.stack([10 * words[1], 0 * words[1]]), 4)
    assert decision.chances == pytest.approx(np.array([mixes[1], mixes.mean(0)]), abs=1e-6)
    assert decision.headroom == pytest.approx([0, 0.75 - 0.45], abs=1e-6)


@pytest.mark.parametrize(("snr", "scattered"), [(0.25, 0.0), (1.0, 1.0), (2.0, 0.3)])
def test_an_edge_that_stops_when_sure_is_as_right_as_it_thinks(snr, scattered):
    rng, reader, frames = np.random.default_rng(0), Reader(LABEL.nested), 1500
    gains = np.sqrt(snr) * (np.sqrt(1 - scattered) + np.sqrt(scattered) * noise(rng, frames, 1))
    labels, ends = np.arange(frames) % 10, [0, 4, 8, 16, 32, 64]
    rows = (gains * LABEL.nested.words[64][labels] + noise(rng, frames, 64)).astype(np.complex64)
    excess = []
    for number, (label, row) in enumerate(zip(labels, rows, strict=True)):
        frame = []
        for part in np.split(3 * row, ends[1:-1]):
            frame.append(Segment(0, number, part.tobytes(), 0, 0, 9.0, 0, b"", True, 0, scattered))
            chances = reader.read(Arrivals([frame])).chances[0]
            if chances.max() > 0.9:
                break
        excess.append(chances.max() - (chances.argmax() == label))
    assert -0.025 < np.mean(excess) < 0.01
