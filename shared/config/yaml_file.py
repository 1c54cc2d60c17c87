"""Read YAML as people mean it: `2.4e9` is a number, `no` is a word, and a key appears once."""

import re
from pathlib import Path
from typing import Any, ClassVar

import yaml

from shared.errors import InputError

MAX_BYTES = 16_000_000
MAX_DEPTH = 32
MAX_VALUES = 2_000_000
# A run's copy of a scenario spells out every setting, so its limits are this many times higher.
SAVED_ROOM = 4


class _Loader(yaml.CSafeLoader):
    """YAML 1.2's scalars, in place of 1.1's octal, base-60, dates and many spellings of true."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_document(self, node: yaml.Node) -> Any:
        _check_keys(node)
        return super().construct_document(node)


class _Dumper(yaml.CSafeDumper):
    """Quotes any text that either version of YAML would read as something else."""


for _tag, _pattern in {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "[-+]?(0|[1-9][0-9]{0,30})",
    "float": r"[-+]?((\.[0-9]+|[0-9]+\.[0-9]*)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)",
    "merge": "<<",
}.items():
    for _side in (_Loader, _Dumper):
        _side.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), None)


def dump_yaml(document: Any) -> str:
    """Text that `read_yaml` reads back as a saved scenario."""
    text = yaml.dump(
        document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None
    )
    if len(text.encode()) > (most := SAVED_ROOM * MAX_BYTES):
        raise InputError(f"written out in full, the scenario passes the limit of {most:,} bytes.")
    return text


def read_bytes(path: Path, max_bytes: int) -> bytes:
    """A user's file, unless it is larger than `max_bytes`."""
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}.") from None
    if len(content) > max_bytes:
        raise InputError(f"{path}: larger than the limit of {max_bytes:,} bytes.")
    return content


def read_yaml(path: Path, source: str) -> tuple[Any, bytes]:
    """A file's document, and its content for `line_of`. Messages call it `source`."""
    content = read_bytes(path, SAVED_ROOM * MAX_BYTES)
    room = SAVED_ROOM if b"\nprovenance:" in content else 1
    if len(content) > room * MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES:,} bytes.")
    return parse_yaml(content, source, room * MAX_VALUES), content


def parse_yaml(text: str | bytes, source: str, max_values: int = MAX_VALUES) -> Any:
    """Parse `text`, which as bytes is UTF-8 or UTF-16. Messages call it `source`."""
    try:
        _check_limits(text, source, max_values)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        tabbed = re.search(rb"(?m)^ *\t", text if isinstance(text, bytes) else text.encode())
        hint = " Indent with spaces, not tabs." if tabbed else ""
        raise InputError(
            f"{source}, line {line + 1}: not valid YAML: {error.problem}.{hint}"
        ) from None
    except yaml.reader.ReaderError as error:
        raise InputError(
            f"{source}: not valid YAML: {error.reason} at byte {error.position}. Save it as UTF-8."
        ) from None
    except InputError:
        raise
    except (yaml.YAMLError, ValueError, KeyError, AttributeError, IndexError) as error:
        # The last four come from values that do not fit an explicit tag, such as `!!int x`.
        raise InputError(f"{source}: not valid YAML: {error}") from None


def _check_limits(text: str | bytes, source: str, max_values: int) -> None:
    """Count values and depth as if every alias were written out, without writing any out."""
    values = 0
    anchors: dict[str | None, tuple[int, int]] = {}
    open_: list[tuple[str | None, int]] = []
    heights = [0]
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_.append((event.anchor, values))
            heights.append(0)
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_.pop()
            height = heights.pop() + 1
            anchors[anchor] = (values - before, height)
            heights[-1] = max(heights[-1], height)
        elif isinstance(event, yaml.AliasEvent):
            if any(event.anchor == anchor for anchor, _ in open_):
                raise InputError(f"{source}: the alias *{event.anchor} contains itself.")
            size, height = anchors.get(event.anchor, (1, 0))
            values += size
            heights[-1] = max(heights[-1], height)
        else:
            values += 1
        if len(open_) + heights[-1] > MAX_DEPTH:
            raise InputError(f"{source}: nested deeper than the limit of {MAX_DEPTH} levels.")
        if values > max_values:
            raise InputError(
                f"{source}: more than the limit of {max_values:,} values, counting aliases."
            )


def _check_keys(node: yaml.Node) -> None:
    if isinstance(node, yaml.SequenceNode):
        for child in node.value:
            _check_keys(child)
    elif isinstance(node, yaml.MappingNode):
        seen = set()
        for key, child in node.value:
            if (name := str(key.value).lower()) in seen:
                raise yaml.MarkedYAMLError(
                    None, None, f"'{key.value}' is given twice", key.start_mark
                )
            seen.add(name)
            _check_keys(child)


def line_of(text: bytes, keys: list[str | int]) -> int | None:
    """The line of the value that `keys` lead to, if the text has it."""
    node, line = yaml.compose(text, _Loader), None
    for key in keys:
        if isinstance(node, yaml.SequenceNode) and isinstance(key, int) and key < len(node.value):
            node = start = node.value[key]
        elif isinstance(node, yaml.MappingNode) and (
            pairs := [pair for pair in node.value if str(pair[0].value).lower() == key]
        ):
            start, node = pairs[0]
        else:
            return None
        line = start.start_mark.line + 1
    return line
