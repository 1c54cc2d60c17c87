import json
import re

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ssac
import ssac_home
from scenarios import reference
from shared.config import yaml_file
from shared.config.overrides import parse_assignment, sections
from shared.config.scenario_file import SHIPPED, load_scenario
from shared.config.yaml_file import dump_yaml, parse_yaml
from shared.errors import InputError
from tests.helpers import command, one_node, simulate, write_yaml

NODE = "nodes:\n  - name: gate\n    link: {kind: constant, snr_db: 0}\n"


@pytest.fixture
def load(tmp_path):
    def load(text, *assignments):
        (tmp_path / "site.yaml").write_text(text)
        return load_scenario(tmp_path / "site.yaml", map(parse_assignment, assignments))

    return load


def test_scalars_mean_what_they_say(load):
    scenario = load(
        "\ufeffSeed: 010\r\nPolicy: {kind: Table, target_accuracy: 92%}\r\nnodes:\r\n"
        "- {name: no, link: {kind: constant, snr_db: -3, frequency_hz: 2.4e9}}\r\n"
        "- {name: 007, policy: pssg, link: {kind: constant, snr_db: '4'}}"
    )
    assert (scenario.seed, scenario.policy.kind, scenario.policy.target_accuracy) == (
        10,
        "table",
        0.92,
    )
    assert [node.name for node in scenario.nodes] == ["no", "007"]
    assert scenario.nodes[0].link.frequency_hz == 2.4e9
    assert scenario.expand()[1].policy.target_accuracy == 0.92


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("duraton_s: 3\n" + NODE, "line 1: duraton_s: unknown key. Did you mean 'duration_s'"),
        (
            NODE.replace("snr_db", "snr"),
            "line 3: nodes.0.link.snr: unknown key. Did you mean 'snr_db'",
        ),
        (NODE.replace("constant", "constnat"), "unknown kind 'constnat'. Did you mean 'constant'"),
        (NODE.replace(", snr_db: 0", ""), "line 3: nodes.0.link.snr_db: this is required"),
        (NODE + "    fps: fast\n", "line 4: nodes.0.fps: should be a valid number.*'fast'"),
        (NODE + "    fps: true\n", "'fps' cannot be true"),
        (NODE.replace("0", "nan"), "finite"),
        (NODE + "policy: {target_accuracy: 90}", "such as 0.9"),
        (NODE + "policy: {symbols: 8}", "belongs to kind 'fixed'"),
        (NODE + "policy: fixed", "either symbols or cr"),
        (NODE + "seed: 1\nseed: 2", "line 5: .*'seed' is given twice"),
        (NODE + NODE[7:], "2 nodes are named 'gate'"),
        (NODE.replace("constant, snr_db: 0", "radio"), "needs a place"),
        (NODE + "\tseed: 1", "not tabs"),
        (NODE + "seed: !!python/object/apply:os.getpid []", "not valid YAML"),
        (NODE + "format_version: 2", "Upgrade"),
        (NODE + "duration_s: 1e9", "the limit is"),
        (NODE + "    count: 10001", "10000"),
        ("[" * 40 + "]" * 40, "nested deeper"),
        ("[" * 100_000, "nest"),
        ("a: &a [*a]", "contains itself"),
        (
            "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)),
            "counting aliases",
        ),
        ("", "expected keys"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_fault_is_named_with_its_file(load, text, message):
    with pytest.raises(InputError, match=f"site.yaml.*{message}"):
        load(text)


def test_a_blank_text_or_list_is_empty_but_a_blank_number_is_refused(load):
    assert load(f"description:\ninterference:\n{NODE}    sleep_s:\n") == load(NODE)
    with pytest.raises(InputError, match="duration_s"):
        load(f"duration_s:\n{NODE}")


def test_a_scenario_may_be_utf_16_and_no_other_encoding_is_guessed(tmp_path):
    (path := tmp_path / "site.yaml").write_text(f"description: Caf\u00e9 \n{NODE}", "utf-16")
    assert load_scenario(path).description == "Caf\u00e9"
    path.write_text(path.read_text("utf-16"), "cp1252")
    with pytest.raises(InputError, match="Save it as UTF-8"):
        load_scenario(path)


def test_a_scenario_at_the_limits_runs_and_its_saved_copy_opens(load, tmp_path, monkeypatch):
    steps = ",".join(f"{{time_s: {time},snr_db: 0}}" for time in range(100))
    text = f"duration_s: 0.2\nnodes: [{{name: a, link: {{kind: steps, steps: [{steps}]}}}}]"
    monkeypatch.setattr(yaml_file, "MAX_BYTES", len(text))
    monkeypatch.setattr(yaml_file, "MAX_VALUES", 520)
    saved = ssac.run(load(text), out=tmp_path / "run", report=False).folder / "scenario.yaml"
    assert saved.stat().st_size > len(text)
    assert len(load_scenario(saved).nodes[0].link.steps) == 100
    with pytest.raises(InputError, match="limit"):
        load(text + "\n")


def test_set_reaches_nodes_by_name_number_or_star_and_not_through_aliases(load):
    text = "nodes:\n- {name: a, link: &l {kind: constant, snr_db: 0}}\n- {name: b, link: *l}"
    scenario = load(text, "nodes.b.link.snr_db=5", "nodes[0].count=2", "nodes.*.fps=1e2")
    assert [(n.link.snr_db, n.count, n.fps) for n in scenario.nodes] == [(0, 2, 100), (5, 1, 100)]
    with pytest.raises(InputError, match="no entry 'c'"):
        load(text, "nodes.c.fps=1")


@pytest.mark.parametrize(
    "change",
    [
        "policy=table",
        "policy.kind=table",
        "policy={kind: table}",
        "Policy=Table",
        "POLICY={Kind: table}",
    ],
)
def test_changing_the_policy_keeps_the_target(load, change):
    policy = load(NODE + "policy: {kind: fixed, symbols: 8, target_accuracy: 0.8}", change).policy
    assert (policy.kind, policy.target_accuracy) == ("table", 0.8)


def test_keys_take_any_case_but_names_and_options_keep_theirs(load):
    changes = ("Nodes.Gate.FPS=5", "nodes.Gate.Link.snr_db=3", "Policy.Options.Path={Kind: A}")
    scenario = load(NODE.replace("gate", "Gate") + "policy: {kind: custom, name: P}", *changes)
    assert (scenario.nodes[0].fps, scenario.nodes[0].link.snr_db) == (5, 3)
    assert scenario.policy.options == {"Path": {"Kind": "A"}}


SITE = """
duration_s: 0.2
policy: {target_accuracy: 0.8}
medium: tdma
nodes:
- {name: a, policy: table, link: &l {kind: constant, snr_db: 0}}
- {name: b, policy: {target_accuracy: 0.8}, hardware: {compute_w: 1}, link: *l}
"""


@pytest.mark.parametrize("form", ["loaded", "dumped", "saved", "saved twice"])
def test_a_change_does_to_a_loaded_or_saved_scenario_what_it_does_to_the_file(load, tmp_path, form):
    source = load(SITE)
    if form == "dumped":
        source = source.model_dump(mode="json")
    for turn in range({"saved": 1, "saved twice": 2}.get(form, 0)):
        run = ssac.run(source, out=tmp_path / str(turn), processes=bool(turn), report=False)
        source = run.folder / "scenario.yaml"
    changes = {
        "nodes.*.hardware": "mcu",
        "medium": "aloha",
        "policy.target_accuracy": 0.7,
        "model": "cifar10",
    }
    changed = ssac.load(source, changes)
    assert changed == ssac.load(tmp_path / "site.yaml", changes)
    assert [(n.hardware.macs_per_s, n.hardware.compute_w) for n in changed.nodes] == [
        (2e8, 0.2),
        (2e8, 1),
    ]
    assert [node.policy.target_accuracy for node in changed.nodes] == [0.7, 0.8]
    assert (changed.medium.max_load, changed.data) == (0.25, None)


@pytest.mark.parametrize(("scheme", "quality"), [("jpeg", 90), ("{kind: jpeg, quality: 75}", 75)])
def test_only_a_given_value_outlasts_a_change_of_kind(load, scheme, quality):
    assert ssac.load(load(f"{NODE}scheme: {scheme}"), {"scheme": "webp"}).scheme.quality == quality


@pytest.mark.parametrize(
    ("key", "spec", "text"),
    [
        ("link", {"kind": "trace", "sample_period_s": 1}, "3\n4\n"),
        ("mobility", {"kind": "ns2"}, "$node_(0) set X_ 3\n$node_(0) set Y_ 4\n"),
    ],
)
def test_a_repeat_refuses_a_changed_file(tmp_path, key, spec, text):
    path, saved = tmp_path / "input.txt", tmp_path / "first/scenario.yaml"
    path.write_text(text)
    scenario = one_node(duration_s=0.2, node={key: spec | {"path": path}})
    ssac.run(scenario, out=saved.parent, report=False)
    ssac.run(saved, out=tmp_path / "same", report=False)
    path.write_text(text.replace("3", "9"))
    with pytest.raises(InputError, match=r"input\.txt: its fingerprint"):
        ssac.run(saved, out=tmp_path / "changed")
    ssac.run(saved, {"file_fingerprints": []}, out=tmp_path / "changed", report=False)


def test_paths_follow_the_file_or_the_command_line(load, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path.parent)
    scenario = load(NODE + "model: mine", "data=photos")
    assert (scenario.model, scenario.data) == (
        str(tmp_path / "mine"),
        str(tmp_path.parent / "photos"),
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("model=fashon", "model: .*Did you mean 'fashion'"),
        ("data=nowhere", "data: .*not a folder"),
        ("model=cifar10", "does not know the classes"),
        ("policy={kind: fixed, symbols: 13}", "policy: .*12, 14"),
        (
            "nodes.a.link={kind: trace, path: gone.csv, sample_period_s: 1}",
            "nodes.a.link: .*gone.csv",
        ),
        ("policy={kind: custom, name: os.system}", "--plugin"),
    ],
)
def test_the_command_refuses_before_it_starts_anything(tmp_path, change, message):
    write_yaml(tmp_path / "s.yaml", one_node(data="fashion-sample"))
    result = command("scenarios.run", "s.yaml", "--set", change, status=2, cwd=tmp_path)
    assert re.search(f"s.yaml: .*{message}", result.stderr), result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["s.yaml"]


@pytest.mark.parametrize("path", sorted(SHIPPED.glob("*.yaml")), ids=lambda path: path.stem)
def test_shipped_scenarios_run_and_fit_the_json_schema(path):
    written = parse_yaml(path.read_text(), "")
    jsonschema.validate(written, reference.json_schema())
    frames, summary = simulate(path.stem, {"duration_s": written["duration_s"] / 30})
    assert summary["complete"]
    ended = summary["delivered"] + summary["silent"] + sum(summary["dropped"].values())
    assert len(frames) == ended > 0


def test_the_generated_docs_are_current():
    docs = ssac_home.ROOT / "docs"
    assert (docs / reference.PAGE).read_text() == reference.page()
    assert json.loads((docs / reference.SCHEMA).read_text()) == reference.json_schema()


KEYS = sorted({key for section in sections() for key in section.model_fields})
KINDS = sorted({s.model_fields["kind"].default for s in sections() if "kind" in s.model_fields})
scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.sampled_from(KINDS),
    st.text(max_size=4),
)
trees = st.recursive(
    scalars,
    lambda s: st.lists(s, max_size=2) | st.dictionaries(st.sampled_from(KEYS), s, max_size=3),
    max_leaves=5,
)
places = st.sampled_from(
    ["", "nodes.0.", "nodes.0.link.", "policy.", "medium.", "nodes.0.mobility."]
)


@settings(max_examples=400)
@given(places, st.sampled_from(KEYS), trees)
def test_any_change_gives_a_scenario_that_saves_whole_or_a_clear_error(place, key, value):
    try:
        scenario = load_scenario(one_node(policy={"target_accuracy": 0.8}), [(place + key, value)])
    except InputError:
        return
    assert load_scenario(parse_yaml(dump_yaml(scenario.model_dump(mode="json")), "")) == scenario


@settings(max_examples=400)
@given(
    st.lists(
        st.sampled_from(
            [*"[]{}:,-?&*!|>'\"#% \n\t", "a", "!!int ", "!!timestamp ", "<<", "nodes", "1"]
        )
    )
)
def test_any_text_gives_a_scenario_or_a_clear_error(load, pieces):
    with pytest.raises(InputError, match=r"site\.yaml"):
        load("".join(pieces))


def test_a_nodes_policy_needs_a_kind_where_the_scenarios_is_not_the_default(load):
    change = "nodes.gate.policy.target_accuracy=0.8"
    assert load(NODE, change).expand()[0].policy.kind == "pssg"
    with pytest.raises(InputError, match=r"'gate' has a policy with no kind.*'table'"):
        load("policy: table\n" + NODE, change)
    policy = load("policy: table\n" + NODE, "nodes.gate.policy=table", change).expand()[0].policy
    assert (policy.kind, policy.target_accuracy) == ("table", 0.8)
