"""The Python interface, for notebooks and scripts. Import it as `ssac`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas

from shared.config.scenario_file import load_scenario
from shared.config.schema.scenario import Scenario as Scenario
from shared.errors import InputError as InputError
from shared.errors import RunError
from shared.plugins import Plugins, PluginSource, plugin_file
from shared.records import folder as records
from shared.records import verdict
from shared.records.frames import read_frames
from ssac.launch.caller import undisturbed
from ssac.launch.inline import run_inline
from ssac.launch.launcher import Launcher
from ssac.launch.preflight import preflight
from ssac.report.run_report import write_report
from ssac.study.tables import Tables
from ssac.sweeping import run_study

if TYPE_CHECKING:
    from training.adopt.pipeline import Modules

Sweep = Tables
Source = str | Path | Mapping[str, Any] | Scenario


@dataclass(frozen=True, repr=False)
class Run:
    """A run's records."""

    folder: Path
    summary: dict[str, Any]

    @cached_property
    def frames(self) -> "pandas.DataFrame":
        """`frames.csv`, with a row for every frame."""
        return pandas.concat(read_frames(self.folder), ignore_index=True)

    def __repr__(self) -> str:
        return verdict.describe(self.summary, self.folder).strip()


def load(scenario: Source, changes: Mapping[str, Any] | None = None) -> Scenario:
    """A checked scenario, from a file, a shipped name, a mapping or another scenario.

    `changes` have the dotted keys of `--set`, as in `{"nodes.walker.fps": 5}`.
    """
    return load_scenario(scenario, (changes or {}).items())


@undisturbed()
def run(
    scenario: Source,
    changes: Mapping[str, Any] | None = None,
    *,
    out: str | Path | None = None,
    plugins: PluginSource | Iterable[PluginSource] = (),
    processes: bool = False,
    report: bool = True,
) -> Run:
    """Run a scenario as fast as possible, and write its records to `out` or under `runs/`.

    The roles run in this process unless `processes`; the records are the same. `plugins` are
    classes, modules or files. Bad input raises `InputError`, and an incomplete run `RunError`.
    """
    sources = _listed(plugins)
    loaded = Plugins(sources)
    checked = preflight(load(scenario, changes), loaded)
    files = [plugin_file(source) for source in sources] if processes else []
    folder = Path(out) if out else records.new_folder(Path("runs"), "run")
    records.check_unused(folder)
    try:
        if processes:
            summary = Launcher(checked, folder, files, fast=True, quiet=True).run()
        else:
            if checked.sensor.schemes.use_device:
                import torch  # noqa: F401
            with undisturbed():  # again, now that there may be a torch
                summary = run_inline(checked, loaded, folder)
    finally:
        if report and (folder / records.SUMMARY).exists():  # after Ctrl-C too
            write_report(folder)
    if not summary["complete"]:
        raise RunError(f"{'; '.join(summary['faults'])}. The records so far are in {folder}.")
    return open_run(folder)


def open_run(folder: str | Path) -> Run:
    """The records of an earlier run, complete or not."""
    return Run(Path(folder).absolute(), records.read_summary(Path(folder)))


@undisturbed()
def sweep(
    study: str | Path | Mapping[str, Any],
    out: str | Path,
    changes: Mapping[str, Any] | None = None,
    *,
    plugins: PluginSource | Iterable[PluginSource] = (),
    workers: int | None = None,
    scheduler: str | None = None,
) -> Sweep:
    """Run or resume a study in `out`. Points that fail are left out, and listed in `failures`."""
    files = [plugin_file(source) for source in _listed(plugins)]
    return run_study(study, Path(out), list((changes or {}).items()), files, workers, scheduler)


@undisturbed()
def adopt(
    encoder: "Modules",
    decoder: "Modules",
    data: str | Path,
    out: str | Path,
    lengths: int | Sequence[int] | None = None,
    *,
    image_size: int = 32,
    image_channels: int | None = None,
    classes: Sequence[str] | None = None,
    seed: int = 0,
) -> Path:
    """Write your trained networks to `out` as a calibrated model, and return that folder.

    `encoder` takes float `[batch, channels, size, size]` from 0 to 1, and gives complex
    `[batch, symbols]` or real `[batch, symbols, 2]`. `decoder` gets equalised symbols in the same
    form, with zeros past the length sent, and gives logits, an image, or a tuple of both. Either
    may also take `snr_db`, as `[batch]`. Logits are in the order of `classes`, by default sorted.

    `lengths` are the prefixes that may be sent, by default only the whole code. Two lists of
    networks make one menu of their whole codes. `data` needs images that they have not seen.
    """
    from training.adopt import pipeline  # imports the exporter

    options = lengths, image_size, image_channels, classes, seed
    bundle = pipeline.adopt(encoder, decoder, str(data), Path(out), *options)
    print(pipeline.describe(bundle))
    return bundle.folder


def _listed(plugins: PluginSource | Iterable[PluginSource]) -> list[PluginSource]:
    return [plugins] if isinstance(plugins, PluginSource) else list(plugins)
