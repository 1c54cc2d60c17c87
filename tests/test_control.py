"""Control words against real codebooks and receivers, and against what no code can beat."""

import numpy as np
import pytest
from scipy import optimize, stats

from shared.belief import fade_law
from shared.control import MAX_BITS, best_symbols, error_rate

WORDS = 20_000


def noise(rng, *shape):
    return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)) / np.sqrt(2)


def packing(count, symbols, rng):
    """Unit vectors whose lines have pushed each other apart."""
    if symbols >= count:
        return np.eye(count, symbols)
    code = noise(rng, count, symbols)
    for step in range(301):
        code /= np.linalg.norm(code, axis=1, keepdims=True)
        overlaps = code @ code.conj().T - np.eye(count)
        most = np.abs(overlaps).max()
        push = (np.exp(6 * (np.abs(overlaps) - most) / (1.02 - most)) * overlaps) @ code
        push -= code * (code.conj() * push).sum(1, keepdims=True)
        rate = 0.3 * (1 - step / 300) ** 2 * np.sqrt(1.01 - most**2)
        code -= rate * push / np.linalg.norm(push, axis=1).max()
    return code


@pytest.mark.parametrize(
    ("bits", "symbols"), [(1, 2), (3, 20), (2, 2), (3, 4), (4, 3), (4, 8), (4, 12), (6, 16)]
)
@pytest.mark.parametrize("error", [0.2, 0.02])
def test_a_real_code_with_an_unknown_gain_errs_as_modelled_within_half_a_db(bits, symbols, error):
    rng = np.random.default_rng(0)
    code, words = packing(2**bits, symbols, rng), rng.integers(2**bits, size=WORDS)
    sinr = optimize.brentq(lambda s: error_rate(bits, symbols, s) - error, 1e-3, 1e3)
    gains = np.sqrt(symbols * sinr) * np.exp(2j * np.pi * rng.random((WORDS, 1)))
    received = gains * code[words] + noise(rng, WORDS, symbols)
    measured = np.mean(np.abs(received @ code.conj().T).argmax(1) != words)
    assert error_rate(bits, symbols, sinr * 10**0.05) < measured < error * 1.15


@pytest.mark.parametrize("bits", [1, 2, 4, 8, 16, 40, MAX_BITS])
@pytest.mark.parametrize("symbols", [2, 3, 7, 16, 100, 5000])
def test_no_word_beats_the_sphere_packing_bound(bits, symbols):
    """A codeword owns `1 / M` of all lines on average, and at best they form a cone about it."""
    sinrs = 10 ** (np.arange(-40, 60, 0.7) / 10)
    sinrs = sinrs[symbols * sinrs < 1e6]
    cone = np.expm1(min(bits * np.log(2) / (symbols - 1), 200))
    bound = stats.ncf.cdf(cone * (symbols - 1), 2, 2 * (symbols - 1), 2 * symbols * sinrs)
    errors = np.array([error_rate(bits, symbols, sinr) for sinr in sinrs])
    assert np.all((errors >= bound * 0.9995) | (errors < 1e-100))  # SciPy gives NaN out there
    assert np.all(np.diff(errors) <= 1e-9)


def test_a_long_word_needs_a_little_more_than_shannon_says():
    assert error_rate(4096, 4710, 1.0) > 1e-3 > error_rate(4096, 5325, 1.0)


@pytest.mark.parametrize("bits", [1, 4, 16, 300])
def test_one_symbol_or_no_signal_leaves_a_guess(bits):
    guess = pytest.approx(1 - 0.5**bits, abs=5e-3)
    assert (error_rate(bits, 1, 1e9), error_rate(bits, 12, 0.0)) == (guess, guess)


@pytest.mark.parametrize(("snr_db", "worth"), [(-10, 1000), (-5, 100), (0, 200)])
def test_a_sender_weighs_a_words_length_against_its_loss(snr_db, worth):
    # One bit is lost half of exp(-n sinr / 2) of the time, which gives the best n in closed form.
    sinr = 10 ** (snr_db / 10)
    best = 2 / sinr * np.log(worth * sinr / 4)
    assert best_symbols(1, fade_law(snr_db, 0.0), worth) == pytest.approx(best, rel=0.07)


def test_fades_lengthen_a_word_and_a_hopeless_one_is_sent_short():
    assert best_symbols(8, fade_law(5, 1.0), 300) > 2 * best_symbols(8, fade_law(5, 0.0), 300)
    assert best_symbols(8, fade_law(-25, 0.0), 300) == 2


def test_an_impossible_word_is_refused():
    with pytest.raises(ValueError, match="bits"):
        error_rate(MAX_BITS + 1, 10, 1.0)
