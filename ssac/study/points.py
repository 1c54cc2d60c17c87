"""Run one point of a sweep in a worker, which need share no files with the sweep but its inputs."""

import os
import tempfile
import threading
import time
from pathlib import Path

from shared.config.schema.scenario import Scenario
from shared.data.camera import Camera
from shared.errors import explain
from shared.plugins import Plugins
from ssac.launch.inline import run_inline
from ssac.launch.preflight import preflight
from ssac.study.source_code import Checksums, check_code

# The last point's camera. Points that share a model and images share the backbone's features too.
_cameras: dict[tuple[str | None, ...], Camera] = {}


def run_sent_point(
    scenario_json: str, plugin_files: list[Path], code: Checksums
) -> dict[str, bytes] | str:
    """`run_point` in a worker. Raises `OtherCodeError` unless it has the sweep's `code`."""
    check_code(code, plugin_files)
    return run_point(scenario_json, plugin_files)


def run_point(scenario_json: str, plugin_files: list[Path]) -> dict[str, bytes] | str:
    """The files of the point's run folder, or the cause of its failure."""
    try:
        scenario, plugins = Scenario.model_validate_json(scenario_json), Plugins(plugin_files)
        assert scenario.provenance is not None
        key = (
            scenario.provenance.model_fingerprint,
            scenario.provenance.data_fingerprint,
            scenario.data,
        )
        checked = preflight(scenario, plugins, _cameras.get(key))
        _cameras.clear()
        _cameras[key] = checked.camera
        with tempfile.TemporaryDirectory() as folder:
            run_inline(checked, plugins, Path(folder))
            files = filter(Path.is_file, Path(folder).iterdir())  # and so no kept pictures
            return {path.name: path.read_bytes() for path in files}
    except Exception as error:
        return explain(error)


def follow_parent(parent: int) -> None:
    """End this worker if the sweep that started it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
