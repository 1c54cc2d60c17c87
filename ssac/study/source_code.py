"""Fingerprint the code that decides a run's records: the simulator's and the plugins'."""

import ast
from collections.abc import Iterator
from pathlib import Path

import ssac_home
from shared.bundle import checksum

_ROLES = ("shared", "sensor_node", "channel", "edge_receiver")


def code_fingerprint(plugin_files: list[Path]) -> str:
    files = sorted(file for package in _ROLES for file in (ssac_home.ROOT / package).rglob("*.py"))
    files += [file for plugin in plugin_files for file in _with_neighbours(plugin)]
    sums = [checksum(file.read_bytes()) for file in files if file.is_file()]
    return checksum(repr((ssac_home.__version__, sums)).encode())


def _with_neighbours(plugin: Path) -> list[Path]:
    """A plugin, and all that it imports from its own folder or package, however indirectly."""
    top = next((up for up in plugin.parents if not (up / "__init__.py").exists()), plugin.parent)
    files = [plugin]
    for file in files:
        for level, parts in _imports(file):
            roots = file.parents[level - 1 : level] if level else (plugin.parent, top)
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
