"""Control words against real codebooks and receivers, and against what no code can beat."""

import numpy as np
import pytest
from scipy import optimize, stats

from shared.control import (
    LOWEST_SINR_DB,
    MAX_BITS,
    bit_error_rate,
    error_rate,
    symbols_for,
    symbols_for_bit,
)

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
    assert 1.15 * 4096 < symbols_for(4096, 1.0, 1e-3) < 1.3 * 4096


@pytest.mark.parametrize("bits", [1, 4, 16, 300])
def test_one_symbol_or_no_signal_leaves_a_guess(bits):
    guess = pytest.approx(1 - 0.5**bits, abs=5e-3)
    assert (error_rate(bits, 1, 1e9), error_rate(bits, 12, 0.0)) == (guess, guess)


@pytest.mark.parametrize("bits", [1, 2, 5, 16, 64, MAX_BITS])
@pytest.mark.parametrize("sinr", [0.01, 0.1, 1.0, 10.0, 1e4])
def test_a_sender_takes_the_fewest_symbols_that_will_do(bits, sinr):
    symbols = symbols_for(bits, sinr, 0.01)
    assert error_rate(bits, symbols, sinr) <= 0.01 < error_rate(bits, symbols - 1, sinr)
    short = symbols_for_bit(sinr, 0.01)
    assert bit_error_rate(short, sinr) <= 0.01 < bit_error_rate(short - 1, sinr)


def test_a_hopeless_link_counts_as_the_lowest_sinr():
    assert symbols_for(4, 0.0, 0.01) == symbols_for(4, 10 ** (LOWEST_SINR_DB / 10), 0.01) < 4000


def test_an_answer_errs_as_differential_keying_does():
    rng = np.random.default_rng(0)
    reference, answer = (np.sqrt(0.5) * 1j + noise(rng, 2, WORDS, 4)).sum(2)
    measured = np.mean((answer * reference.conj()).real < 0)
    assert bit_error_rate(4, 0.5) == pytest.approx(measured, rel=0.08)


def test_impossible_requests_are_refused():
    with pytest.raises(ValueError, match="1 to 8192 bits"):
        error_rate(0, 4, 1.0)
    with pytest.raises(ValueError, match="between 0 and 1"):
        symbols_for(4, 1.0, 0.0)
