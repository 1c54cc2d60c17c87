import csv
import json
import shutil

import pytest
from playwright.sync_api import sync_playwright

import ssac
from shared.bundle import MODELS
from tests.helpers import command, one_node, write_fashion_folder

NODE = "=1+1</script><img src=x onerror=alert(1)>"
CLASSES = ["@SUM(A1)", "<b>NA"]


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
    return ssac.run(
        one_node(-8, fading="rayleigh", node=node, model=model, data=data), out=folder / "out"
    )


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


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
@pytest.mark.parametrize("width", [1300, 380])
def test_a_browser_draws_the_charts_with_no_error_and_no_request(run, width):
    url, trouble = (run.folder / "report.html").as_uri(), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on(
            "request",
            lambda request: request.url.startswith((url, "data:")) or trouble.append(request.url),
        )
        for event in ("pageerror", "dialog"):
            page.on(event, lambda what: trouble.append(what))
        page.goto(url)
        page.select_option("#node", index=1)
        assert page.inner_text("h1").startswith("Target missed")
        for chart in ("timeline", "map", "latency", "energy", "outcomes", "confusion"):
            page.wait_for_selector(f"#{chart} :is(.js-line, .point, .hm image)", state="attached")
        assert f"{NODE}-1" in page.text_content("#energy")
        assert CLASSES[1] in page.text_content("#confusion")
        assert page.locator(".gallery img").count() > 0
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert trouble == []
