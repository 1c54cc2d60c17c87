import base64
import csv
import io
import itertools
import json
import re
import shutil
from dataclasses import replace

import pytest
from matplotlib.axes import Axes
from PIL import Image
from playwright.sync_api import sync_playwright

import ssac
from shared.bundle import MODELS
from ssac.report import digest, gallery, study_figures
from ssac.report.run_report import write_report
from ssac.report.study_answer import answer
from ssac.study.frontier import CHEAPEST, TIED
from tests.helpers import command, fashion_camera, one_node, wait_until, write_fashion_folder

NODE = "=1+1</script><img src=x onerror=alert(1)>"
CLASSES = ["@SUM(A1)", "<b>NA"]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    model = shutil.copytree(MODELS / "fashion", folder / "model")
    manifest = json.loads((model / "manifest.json").read_text())
    manifest["classes"][1], manifest["classes"][8] = CLASSES
    (model / "manifest.json").write_text(json.dumps(manifest))
    data = write_fashion_folder(folder / "data", CLASSES, [9, 9])
    mobility = {"kind": "random_waypoint", "corners_m": [[0, 0], [9, 9]]}
    node = {"name": NODE, "count": 2, "mobility": mobility, "fail_s": 8}
    scenario = one_node(-8, fading="rayleigh", node=node, model=model, data=data)
    return ssac.run(scenario | {"policy": {"kind": "fixed", "symbols": 4}}, out=folder / "out")


@pytest.fixture(scope="module")
def field(tmp_path_factory):
    """A jammer, a node that meets its target, one too far off, and one whose battery runs flat."""
    steady = {"kind": "constant", "snr_db": 8}
    radio = {"kind": "radio", "tx_power_dbm": -45, "fading": "rayleigh"}
    scenario = {
        "description": "On 40 kBd?",
        "duration_s": 20,
        "policy": {"kind": "fixed", "symbols": 12, "target_accuracy": 0.7},
        "interference": [{"start_s": 3, "duration_s": 2, "period_s": 10, "inr_db": 14}],
        "nodes": [
            {"name": "near", "link": steady, "mobility": {"position_m": [400, 0]}},
            {"name": "far", "fps": 50, "link": radio, "mobility": {"position_m": [900, 1200]}},
            {"name": "mcu", "link": steady, "hardware": "mcu", "battery_j": 1},
        ],
    }
    changes = {"medium.symbol_rate_hz": 10e3, "model": "fashion"}
    return ssac.run(scenario, changes, out=tmp_path_factory.mktemp("field"))


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


def watched(browser, run, **device):
    """The run's page, which may raise no error or dialog, and ask for no other file."""
    url, trouble = (run.folder / "report.html").as_uri(), []
    page = browser.new_page(**device)
    page.set_default_timeout(120_000)
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("request", lambda r: r.url.startswith((url, "data:")) or trouble.append(r.url))
    for event in ("pageerror", "dialog"):
        page.on(event, lambda what: trouble.append(what))
    page.goto(url)
    yield page
    page.close()
    assert trouble == []


@pytest.fixture(scope="module")
def wide(browser, field):
    yield from watched(browser, field, viewport={"width": 1280, "height": 900})


@pytest.fixture(scope="module")
def phone(browser, run):
    screen = {"width": 380, "height": 700}
    yield from watched(browser, run, viewport=screen, is_mobile=True, has_touch=True)


def drawn(page, name):
    return page.evaluate("name => timeline.data.find(trace => trace.name === name)", name)


def row_of(page, name):
    cells = page.locator("#nodes tr", has_text=name).locator("td").all_inner_texts()
    return dict(zip(page.locator("#nodes th").all_inner_texts(), cells, strict=True))


def data_of(report):
    return json.loads(re.search("const data = (.*);", report.read_text())[1])


def test_names_stay_text_in_a_spreadsheet_and_come_back_whole(run):
    with (run.folder / "frames.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert not any(
        row[key].startswith(("=", "@"))
        for row in rows
        for key in ("node", "image", "label", "prediction")
    )
    assert set(run.frames.node) == set(run.summary["nodes"]) == {f"{NODE}-1", f"{NODE}-2"}
    assert set(run.frames.label) == set(CLASSES)


def test_the_report_rebuilds_alike_and_without_the_images(run, tmp_path):
    copy = shutil.copytree(run.folder, tmp_path / "out")
    command("scenarios.report", copy)
    assert (copy / "report.html").read_bytes() == (run.folder / "report.html").read_bytes()
    scenario = copy / "scenario.yaml"
    scenario.write_text(scenario.read_text().replace("/data", "/gone"))
    command("scenarios.report", copy)
    assert "taken for" in (copy / "report.html").read_text()
    assert "not a run's folder" in command("scenarios.report", tmp_path, status=2).stderr


@pytest.mark.parametrize("spare_bytes", [0, 30])
def test_a_cut_file_of_frames_meets_no_target(tmp_path, spare_bytes):
    run = ssac.run(one_node(20, policy={"target_accuracy": 0.5}), out=tmp_path)
    assert run.summary["target_met"]
    frames, kept = tmp_path / "frames.csv", run.frames[:70]
    whole = frames.read_bytes()
    frames.write_bytes(whole.rstrip())  # as some editors save it
    assert ">Target met" in write_report(tmp_path).read_text()
    cut = whole[: len(b"".join(whole.splitlines(keepends=True)[:71])) + spare_bytes]
    frames.write_bytes(cut)
    page = write_report(tmp_path).read_text()
    assert "INCOMPLETE: frames.csv has 70 frames, where the run counted 100." in page
    assert f"reach {kept.time_s.max():.1f} s of 10 s" in page
    assert f"<b>{kept.correct.mean():.1%}</b>" in page
    assert "% met" not in page
    assert frames.read_bytes() == cut


def test_a_long_run_keeps_its_extremes_in_a_bounded_page(field, tmp_path, monkeypatch):
    monkeypatch.setattr(digest, "MOST_POINTS", 30)
    monkeypatch.setattr(gallery, "MOST_FRAMES", 20)
    nodes = data_of(write_report(shutil.copytree(field.folder, tmp_path / "out")))["nodes"]
    far, frames = nodes[0], field.frames.query("node == 'far'")
    assert len(far["bin"]) == 10
    assert min(far["least"]) == pytest.approx(frames.sinr_db.min(), abs=0.01)
    assert sum(far["counts"]["wrong"]) == (frames.correct == 0).sum()
    assert sum(len(node["gallery"]) for node in nodes) <= 20
    deepest = frames.query("correct == 0").sinr_db.min()
    assert f"SINR {deepest:.1f} dB" in far["gallery"][0]["caption"][1]


def test_kept_pictures_stand_beside_what_was_seen(tmp_path):
    scenario = one_node(30, 1, node={"count": 2}, scheme="webp", keep_pictures=5)
    run = ssac.run(scenario, out=tmp_path)
    nodes = data_of(tmp_path / "report.html")["nodes"]
    shown = [frame for node in nodes for frame in node["gallery"] if frame["arrived"]]
    assert len(shown) == 5
    for frame in shown:
        files = (io.BytesIO(base64.b64decode(frame[k].split(",")[1])) for k in ("seen", "arrived"))
        seen, arrived = (Image.open(file).convert("L").tobytes() for file in files)
        error = sum((a - b) ** 2 for a, b in zip(seen, arrived, strict=True)) / len(seen)
        psnr_db = float(re.search("PSNR (.*) dB", frame["caption"][3])[1])
        assert error == pytest.approx(255**2 / 10 ** (psnr_db / 10), rel=0.02)
    assert f"{run.summary['mean_psnr_db']:.2f} dB" in (tmp_path / "report.html").read_text()


def test_an_event_counts_once_and_a_camera_shows_its_own_view(tmp_path):
    node = {"count": 2, "views": ["4", "1"]}
    run = ssac.run(one_node(-3, 4, node=node, model="fashion-views", fusion="turns"), out=tmp_path)
    data = data_of(tmp_path / "report.html")
    events = run.frames.drop_duplicates("event")
    named = events.label.isin(classes := data["confusion"]["classes"]) & events.prediction.isin(
        classes
    )
    assert sum(map(sum, data["confusion"]["counts"])) == named.sum()
    assert "scene's events" in data["nodes"][0]["facts"][-1]
    assert (tmp_path / "report.html").read_text().count("as its share of a right answer") == 2
    frame = next(node for node in data["nodes"] if node["name"] == "a-1")["gallery"][0]
    seen = Image.open(io.BytesIO(base64.b64decode(frame["seen"].split(",")[1]))).convert("L")
    workload = fashion_camera("fashion-views").workload
    whole = workload.pixels(workload.names.index(frame["caption"][-1].removeprefix("image ")))
    assert seen.tobytes() == whole[14:, 14:].tobytes()


def test_a_dead_camera_lowers_no_mean_that_counts_its_silent_frames(tmp_path):
    node = {"count": 2, "views": ["4", "1"]}
    scenario = one_node(8, 6, node=node, model="fashion-views", fusion="poll")
    scenario["nodes"].append(scenario["nodes"][0] | {"name": "frail", "count": 1, "views": ["2"]})
    scenario["nodes"][1]["fail_s"] = 3
    run = ssac.run(scenario | {"policy": {"target_accuracy": 0.7}}, out=tmp_path)
    working = run.frames.query("node == 'frail' and status != 'failed'")
    assert set(working.status) == {"delivered", "silent"}
    row = re.search("frail</button></td>.*?</tr>", (tmp_path / "report.html").read_text())[0]
    spent_mj = 1e3 * working.filter(like="energy_j").sum(axis=1).mean()
    assert f">{spent_mj:.3g} mJ counting silent frames" in row
    assert f"; {working.channel_uses.mean():.1f} uses counting silent frames" in row


def test_a_frame_that_sent_no_picture_says_so_where_pictures_are_kept(tmp_path):
    run = ssac.run(one_node(0, 5, model="fashion-split", keep_pictures=50), out=tmp_path)
    frames = data_of(tmp_path / "report.html")["nodes"][0]["gallery"]
    bare = run.frames.query("correct == 0 and psnr_db.isna()")
    assert sum(frame["caption"][3] == "no picture sent" for frame in frames) == len(bare) > 0


def test_a_study_names_both_sides_of_a_tie_and_hides_no_endless_interval(tmp_path, monkeypatch):
    grid = {"policy.symbols": [2, 32]}
    study = {
        "scenario": one_node(duration_s=2, policy="fixed"),
        "variants": {"A": {"grid": grid}, "B": {"scheme": "label", "grid": grid}},
        "grid": {"nodes.a.link.snr_db": [0, 8]},
        "compare_at": {"accuracy": 0.6},
        "seeds": 1,
    }
    tables = ssac.sweep(study, tmp_path, workers=1)
    first = tables.costs.variant == "A"
    costs = tables.costs.assign(
        channel_uses=6.0 - first,
        channel_uses_high=float("inf"),
        channel_uses_verdict=first.map({True: CHEAPEST, False: TIED}),
        energy_j=float("nan"),
    )
    tables, arrows, annotate = replace(tables, costs=costs), [], Axes.annotate
    assert "Too close to call against A: B." in answer(tables).lines[0]
    monkeypatch.setattr(Axes, "annotate", lambda *given: arrows.append(annotate(*given)))
    assert "An arrow marks" in study_figures.draw_all(tmp_path, tables)[-1].caption
    assert len({arrow.xycoords.transform(arrow.xy)[0] for arrow in arrows}) == 4


def test_a_crowded_gallery_favours_the_nodes_that_missed(tmp_path, monkeypatch):
    monkeypatch.setattr(gallery, "MOST_FRAMES", 40)
    scenario = one_node(-6, node={"count": 10}, policy={"kind": "fixed", "symbols": 4})
    scenario["nodes"].append(scenario["nodes"][0] | {"name": "keen", "count": 1})
    scenario["nodes"][0]["policy"] = scenario["policy"] | {"target_accuracy": 0.01}
    ssac.run(scenario, out=tmp_path)
    keen, *rest = data_of(tmp_path / "report.html")["nodes"]
    assert len(keen["gallery"]) > 4 * max(len(node["gallery"]) for node in rest) > 0


def test_the_page_gives_the_real_settings_and_leads_with_who_missed_and_why(wide, field):
    text = wide.inner_text("body")
    assert "10 kBd" in text
    assert "40 kBd" not in text
    assert "inr_db 14" in text
    assert wide.locator("#nodes button").all_inner_texts() == ["far", "mcu", "near"]
    assert wide.locator("#missed button").all_inner_texts() == ["far", "mcu"]
    assert "Why far missed: the link is too weak" in wide.inner_text("#reasons")
    far, frames = row_of(wide, "far"), field.frames.query("node == 'far'")
    assert far["distance"].strip() == "1,500 m"
    assert far["mean SNR"].startswith(f"{frames.mean_snr_db.mean():.1f} dB")
    places = wide.evaluate("Object.fromEntries(map.data.map(trace => [trace.name, trace.x]))")
    assert (places["met"], places["missed"]) == ([400], [900])
    assert wide.evaluate("nodes.scrollWidth <= nodes.clientWidth")


def test_a_flat_battery_has_its_time_of_death_and_the_costs_of_working_frames(wide, field):
    mcu, frames = row_of(wide, "mcu"), field.frames.query("node == 'mcu'")
    working = frames.query("status == 'delivered'").filter(like="energy_j").sum(axis=1).mean()
    assert mcu["energy a sent frame"].startswith(f"{1e3 * working:.3g} mJ")
    assert mcu["all channel uses a sent frame"].startswith("12.0")
    assert "as battery" in mcu["frames lost"]
    assert float(mcu["ran flat at"].split()[0]) == pytest.approx(0.1 / working, abs=0.15)
    assert mcu["projected battery life"] == "-"
    wide.click("#nodes tr:has-text('mcu') td:last-child")
    assert set(drawn(wide, "payload")["y"]) == {12, None}
    jammed = drawn(wide, "SINR")  # though it sends nothing by the second burst
    assert {round(y) for x, y in zip(jammed["x"], jammed["y"], strict=True) if 13.1 < x < 14.9} == {
        -6
    }


def test_a_jammer_shows_in_the_curve_and_in_the_captions(wide):
    wide.locator("#map .scatterlayer .point").nth(1).click(force=True)  # the edge's comes first
    wait_until(lambda: wide.input_value("#node") == "near (met)", 30)
    assert {round(db) for db in drawn(wide, "SINR")["y"]} == {8, -6}
    bursts = wide.evaluate("timeline.layout.shapes.filter(s => s.type == 'rect').map(s => s.x0)")
    assert bursts == [3, 13]
    assert "SINR -6.2 dB" in wide.locator("#mistakes figcaption").first.inner_text()


def test_keys_and_dragging_zoom_the_gallery_follows_and_back_returns_there(wide, field):
    wide.select_option("#node", index=0)
    frames = field.frames.query("node == 'far'")
    deepest = frames.loc[frames.sinr_db.idxmin()]
    assert min(drawn(wide, "least to most")["base"]) == pytest.approx(deepest.sinr_db, abs=0.01)
    wide.press("#timeline", "f")
    start_s, end_s = wide.evaluate("timeline.layout.xaxis.range")
    assert end_s - 1 < start_s <= deepest.time_s < end_s
    wrong = frames.query("@start_s <= time_s < @end_s and correct == 0")
    assert f"{len(wrong)} wrong" in wide.inner_text("#view")
    images = re.findall(r"image (\d+)", wide.inner_text("#mistakes"))
    assert images
    assert set(images) <= set(wrong.image)

    wide.select_option("#node", label="near (met)")
    wide.press("#timeline", "0")
    box = wide.locator("#timeline .nsewdrag").first.bounding_box()
    wide.mouse.move(box["x"] + box["width"] / 2, box["y"] + 50)
    wide.mouse.down()
    wide.mouse.move(box["x"] + box["width"] * 0.75, box["y"] + 50, steps=2)
    wide.mouse.up()
    wide.locator("#view", has_not_text="From 0 ").wait_for()
    wide.goto("about:blank")
    wide.go_back()
    assert wide.input_value("#node") == "near (met)"
    assert wide.evaluate("timeline.layout.xaxis.range") == pytest.approx([10, 15], abs=0.1)
    assert max(drawn(wide, "SINR")["y"]) == 8


def test_keys_work_straight_after_choosing_a_row_and_with_nothing_in_focus(wide):
    wide.click("text=Whole run")
    wide.click("#missed button >> nth=1")
    wide.keyboard.press("+")
    assert wide.inner_text("#view").startswith("From 5 to 15 s")
    wide.click("h1")
    wide.keyboard.press("0")
    assert wide.inner_text("#view").startswith("From 0 to 20 s")
    assert wide.input_value("#node") == "mcu (missed)"


def test_a_thinned_gallery_does_not_pass_for_the_lowest_of_all(wide):
    wide.click("text=Whole run")
    wide.select_option("#node", label="far (missed)")
    assert "from a sample" in wide.inner_text("#sample")


@pytest.mark.parametrize("screen", ["wide", "phone"])
def test_no_two_labels_of_a_chart_overlap(screen, request):
    boxes = request.getfixturevalue(screen).evaluate(
        """[...document.querySelectorAll('.js-plotly-plot text')]
        .filter(label => label.textContent.trim())
        .map(label => [label.textContent, label.getBoundingClientRect().toJSON()])"""
    )
    assert len(boxes) > 50

    def overlap(a, b, low, high):  # a box has a little air about its letters
        return min(a[high], b[high]) - max(a[low], b[low]) > 2

    assert [
        (one, other)
        for (one, a), (other, b) in itertools.combinations(boxes, 2)
        if overlap(a, b, "left", "right") and overlap(a, b, "top", "bottom")
    ] == []


def test_a_trap_is_timed_in_days_and_leads_with_the_recall_that_it_aims_for(browser, tmp_path):
    node = {"triggers": {"per_day": 50}, "silence": "Trouser", "battery_j": 300}
    policy = {"target_class": "Coat", "target_accuracy": 0.5}
    scenario = one_node(5, 4 * 86_400, node=node, phy="lora", scheme="label", policy=policy)
    scenario["interference"] = [{"start_s": 86_400, "duration_s": 43_200, "inr_db": 3}]
    run = ssac.run(scenario, out=tmp_path)
    for page in watched(browser, run):
        assert page.inner_text("#extent").startswith("4 days, ")
        assert page.inner_text(".figures").split("\n")[:2] == [
            "recall of Coat",
            f"{run.summary['score']:.1%}",
        ]
        assert page.evaluate("timeline.layout.xaxis.range") == pytest.approx([0, 4])
        shapes = dict(page.evaluate("timeline.layout.shapes.map(s => [s.name, [s.x0, s.x1]])"))
        days = run.summary["nodes"]["a"]["lived_s"] / 86_400
        assert shapes == {"interference": [1, 1.5], "battery flat": pytest.approx([days] * 2)}


def test_names_stay_text_in_the_page_and_equal_latencies_are_drawn(phone, run):
    assert phone.inner_text("h1").startswith("Target missed")
    assert f"{NODE}-1" in phone.inner_text("#nodes")
    assert NODE[:12] in phone.text_content("#energy")
    assert CLASSES[1] in phone.text_content("#confusion")
    assert CLASSES[1] in phone.text_content("#recall")
    assert phone.evaluate(
        "[...mistakes.querySelectorAll('img')].filter(i => i.naturalWidth).length"
    )
    assert run.frames.latency_s.nunique() == 1
    assert phone.locator("#latency .js-line").bounding_box()["height"] > 200
    assert phone.evaluate("data.latency.ms") == pytest.approx([1e3 * run.frames.latency_s.max()])


def test_a_phone_shows_the_verdicts_and_scrolls_past_the_charts(phone):
    assert phone.evaluate("document.documentElement.scrollWidth") <= 380
    verdict = phone.locator("#nodes td").nth(1)
    assert "missed" in verdict.inner_text()
    assert verdict.evaluate("cell => cell.getBoundingClientRect().right") <= 380
    assert not phone.is_visible("#hint")  # no drag zooms here
    name = "(nodes.scrollLeft = 999, nodes.querySelector('td').getBoundingClientRect().left)"
    assert phone.evaluate(name) >= 0
    touch = phone.context.new_cdp_session(phone)
    for chart in ("timeline", "map"):
        top = phone.evaluate(f"({chart}.scrollIntoView(), scrollY)")
        for kind, y in (
            ("touchStart", 200),
            ("touchMove", 150),
            ("touchMove", 100),
            ("touchEnd", 0),
        ):
            points = [{"x": 200, "y": y}] if y else []
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        wait_until(lambda top=top: phone.evaluate("scrollY") > top + 20, 30)
