"""Every kind behind a seam works with every other, or is refused before the run."""

import numpy as np
import pytest

import ssac
import ssac_home
from edge_receiver.policies import EdgePolicy
from sensor_node.policies import Choice, Policy
from shared.errors import InputError
from shared.plugins import Plugins
from shared.schemes.base import Payload, Scheme, Verdict
from ssac import conformance
from tests.helpers import command, fashion_camera, one_node, simulate

EXAMPLES = ssac_home.ROOT / "examples"


def custom(kind):
    return {"kind": "custom", "name": kind.__name__}


class Pausing(Policy):
    def choose(self, grant, chances):
        return Choice(16, None, (4, 8))


class Greedy(EdgePolicy):
    def wants_more(self, verdict, rounds, snr):
        return rounds < 2


class Tone(Scheme):
    """The label as one of 16 tones."""

    macs = 1

    def encode(self, pixels, grant):
        return Payload(np.exp(2j * np.pi * self.classify(pixels) / 16 * np.arange(64)))

    def decode(self, segments, header):
        symbols = np.concatenate([segment.symbols for segment in segments])
        return Verdict(np.abs(np.fft.fft(symbols, 64)[:40:4]).argmax())


class OrderedTone(Tone):
    lengths = (4, 8, 16, 64)


class Cheat(Tone):
    """Passes its answer to the edge behind the channel's back."""

    length_bits = 0

    def encode(self, pixels, grant):
        SMUGGLED[grant[:2]] = self.classify(pixels)
        return Payload(np.ones(4))

    def receive(self, arrivals):
        return [Verdict(SMUGGLED[frame[0][:2]]) for frame in arrivals.frames]


class Fickle(Policy):
    def choose(self, grant, chances):
        return Choice(int(np.random.default_rng().choice([8, 16])))


SMUGGLED = {}
PLUGINS = [Pausing, Greedy, Tone, OrderedTone, Cheat, Fickle]


@pytest.mark.parametrize(
    ("scheme", "fusion"),
    [(kind, None) for kind in conformance.built_in("scheme") if kind["kind"] != "label_and_doubt"]
    + [({"kind": kind}, "turns") for kind in ("semantic", "label", "label_and_doubt")],
    ids=lambda value: value["kind"] if isinstance(value, dict) else "fused" if value else "alone",
)
def test_every_pairing_conforms_or_is_refused(scheme, fusion):
    model = ["fashion-split"] * scheme["kind"].startswith("label_or_")
    model = ["fashion-views"] if fusion else model
    results = {
        str(pairing): conformance.check(pairing, Plugins(), fashion_camera(*model))
        for pairing in conformance.pairings(ssac.load(one_node(fusion=fusion)))
        if pairing["scheme"] == scheme
    }
    assert {name: result for name, (result, broken) in results.items() if broken} == {}
    assert list(results.values()).count(("ok", False)) >= 3


def test_users_can_check_their_own_plugins(tmp_path):
    path = tmp_path / "s.yaml"
    path.write_text(
        "policy: {kind: custom, name: ConstantEnergy}\n"
        "nodes: [{name: a, link: {kind: constant, snr_db: 0}}]"
    )
    said = command("scenarios.conform", path, "--plugin", EXAMPLES / "my_policy.py").stdout
    assert "label / ConstantEnergy / analog / tdma: ok" in said
    assert "jpeg / ConstantEnergy / analog / tdma: refused" in said


@pytest.mark.parametrize(
    ("seam", "kind", "rule"), [("scheme", Cheat, "dead link"), ("policy", Fickle, "vary")]
)
def test_conformance_catches_a_broken_plugin(seam, kind, rule):
    pairing = {
        "policy": {},
        "estimate": "perfect",
        seam: custom(kind),
    }
    result, broken = conformance.check(pairing, Plugins(PLUGINS), fashion_camera())
    assert broken
    assert rule in result


def test_the_label_scheme_follows_a_users_policy_that_pauses():
    _, summary = simulate(one_node(20, 30, scheme="label", policy=custom(Pausing)), None, PLUGINS)
    assert summary["accuracy"] > 0.88


def test_a_policy_can_bring_its_own_edge_half():
    policy = custom(Pausing) | {"edge": {"name": "Greedy"}}
    frames, _ = simulate(one_node(20, policy=policy, feedback={"loss": 0}), None, PLUGINS)
    assert set(zip(frames.symbols, frames.rounds, strict=True)) == {(8, 2)}


@pytest.mark.parametrize("symbols", [4, 16, 64])
def test_a_users_scheme_follows_the_policy_or_refuses_it(symbols):
    document = one_node(20, 1, policy={"kind": "fixed", "symbols": symbols})
    frames, _ = simulate(document, {"scheme": custom(OrderedTone)}, PLUGINS)
    assert set(frames.symbols) == {symbols}
    with pytest.raises(InputError, match="Tone sizes its own frames"):
        simulate(document, {"scheme": custom(Tone)}, PLUGINS)


def test_a_policy_that_goes_by_accuracy_needs_a_table():
    with pytest.raises(InputError, match="OrderedTone has no `table`"):
        simulate(one_node(scheme=custom(OrderedTone)), None, PLUGINS)
