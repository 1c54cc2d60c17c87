"""Fingerprint the code that decides a run's records: the simulator's and the plugins'."""

import ast
import os
import platform
from collections.abc import Iterator
from pathlib import Path

import ssac_home
from shared.bundle import checksum
from shared.errors import InputError

_ROLES = ("shared", "sensor_node", "channel", "edge_receiver")


# Each file's name and checksum.
Checksums = list[tuple[str, str]]
# What a worker first saw under each name. Python would not import a changed file again.
_first_seen: dict[str, str] = {}


class OtherCodeError(InputError):
    """A worker would not run the code that its sweep is recorded under."""


def code_fingerprint(plugin_files: list[Path]) -> str:
    """One checksum over the release, its source and the plugins'."""
    sums = [digest for _, digest in code_checksums(plugin_files)]
    return checksum(repr((ssac_home.__version__, sums)).encode())


def code_checksums(plugin_files: list[Path]) -> Checksums:
    """The source as it is on disk now."""
    return _own_checksums() + _plugin_checksums(plugin_files)


def check_code(expected: Checksums, plugin_files: list[Path]) -> None:
    """Refuse to work unless this process runs the code that `expected` describes."""
    on_disk = _OWN_AT_IMPORT + _plugin_checksums(plugin_files)
    # A plugin itself is imported afresh whenever it changes, but its neighbours are not.
    fresh = set(map(str, plugin_files))
    in_memory = [(n, s if n in fresh else _first_seen.setdefault(n, s)) for n, s in on_disk]
    if differing := {*expected} ^ {*on_disk} or {*expected} ^ {*in_memory}:
        raise OtherCodeError(
            f"a worker on {platform.node()} has other code than this sweep: {min(differing)[0]} "
            "differs. Give it the same files, restart it, and run the same command to resume."
        )


def _own_checksums() -> Checksums:
    files = sorted(file for package in _ROLES for file in (ssac_home.ROOT / package).rglob("*.py"))
    return [
        (file.relative_to(ssac_home.ROOT).as_posix(), checksum(file.read_bytes()))
        for file in files
        if file.is_file()
    ]


def _plugin_checksums(plugin_files: list[Path]) -> Checksums:
    """A neighbour is named as it is imported, whatever its folder."""
    return [
        (
            str(file) if file == plugin else os.path.relpath(file, _top(plugin)),
            checksum(file.read_bytes()),
        )
        for plugin in filter(Path.is_file, plugin_files)
        for file in _with_neighbours(plugin)
    ]


def _top(plugin: Path) -> Path:
    return next((up for up in plugin.parents if not (up / "__init__.py").exists()), plugin.parent)


def _with_neighbours(plugin: Path) -> list[Path]:
    """A plugin, and all that it imports from its own folder or package, however indirectly."""
    files = [plugin]
    for file in files:
        for level, parts in _imports(file):
            roots = file.parents[level - 1 : level] if level else (plugin.parent, _top(plugin))
            for root in roots if level or parts[0] not in ssac_home.PACKAGES else ():
                files += [p for p in _modules(root, parts) if p.is_file() and p not in files]
    return files


def _modules(folder: Path, parts: list[str]) -> Iterator[Path]:
    """The files that a dotted name may stand for, at each of its levels."""
    yield folder / "__init__.py"
    for part in parts:
        yield from (folder / f"{part}.py", folder / part / "__init__.py")
        folder /= part


def _imports(file: Path) -> Iterator[tuple[int, list[str]]]:
    """Each import's leading dots and name. The text shows those inside functions too."""
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):  # reported if the file is ever imported
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = node.module.split(".") if node.module else []
            yield from ((node.level, [*package, alias.name]) for alias in node.names)


_OWN_AT_IMPORT = _own_checksums()
