"""Users' own links, policies and schemes. Code comes from the caller, never from a scenario."""

import argparse
import copy
import hashlib
import importlib.util
import inspect
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from shared.config.schema.base import Custom, Kind
from shared.errors import InputError, suggest

PluginSource = str | Path | ModuleType | type
locate = cache(resolve_name)


class Plugins:
    """The classes in some Python files or modules, and any classes given directly."""

    def __init__(self, sources: Iterable[PluginSource] = ()) -> None:
        self._classes: dict[str, type] = {}
        for source in sources:
            loaded = import_file(plugin_file(source)) if isinstance(source, str | Path) else source
            members = [loaded] if isinstance(loaded, type) else vars(loaded).values()
            self._classes |= {m.__name__: m for m in members if isinstance(m, type)}

    def build(self, spec: Kind | str, base: type, *arguments: Any, for_bytes: bool = False) -> Any:
        """An instance of the subclass of `base` that `spec` stands for.

        After `arguments`, a kind's own class gets `spec`, and a plugin's gets its options.
        """
        if isinstance(spec, str):
            return locate(spec)(*arguments)
        if not isinstance(spec, Custom):
            if for_bytes and not spec.byte_home:
                raise InputError(
                    f"'{dict(spec)['kind']}' works only on analog symbols, and a packet radio "
                    "carries bytes. Choose another kind, or phy: analog."
                )
            return locate(spec.byte_home if for_bytes else spec.home)(*arguments, spec)
        usable = {
            name: kind
            for name, kind in self._classes.items()
            if issubclass(kind, base) and not inspect.isabstract(kind)
        }
        if spec.name not in usable:
            hint = suggest(spec.name, usable) if usable else "Name its file with --plugin."
            raise InputError(
                f"no plugin has a complete {base.__name__} class '{spec.name}'. {hint}"
            )
        kind = usable[spec.name]
        try:
            inspect.signature(kind).bind(*arguments, **spec.options)
        except TypeError as error:
            raise InputError(f"the options of '{spec.name}' do not fit it: {error}.") from None
        # A copy, since nodes share a spec and an instance may change its options.
        return kind(*arguments, **copy.deepcopy(spec.options))


def plugin_file(source: PluginSource) -> Path:
    """The file behind a path, a module's name, a module or a class."""
    if not isinstance(source, str | Path):
        module = inspect.getmodule(source)
        if module is None or module.__name__ == "__main__" or not module.__file__:
            raise InputError(
                f"other processes cannot import {source}. Put it in a file of its own."
            )
        return Path(module.__file__)
    if Path(source).is_file():
        return Path(source).resolve()
    try:
        spec = importlib.util.find_spec(str(source))
    except (ImportError, ValueError):
        spec = None
    if spec is None or not spec.has_location:
        raise InputError(f"--plugin {source}: no such file or module.")
    return Path(str(spec.origin))


def import_file(path: Path) -> ModuleType:
    """Run a Python file that the user has named, once for each content."""
    name = f"ssac_plugin_{hashlib.sha256(path.read_bytes()).hexdigest()[:12]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        if spec is None or spec.loader is None:
            raise InputError(f"--plugin {path}: not a Python file.")
        sys.path.append(str(path.parent))  # as for a script, so that it can import its neighbours
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def add_plugin_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--plugin",
        action="append",
        default=[],
        metavar="FILE",
        help="a Python file or module with your own policy, link or scheme",
    )
