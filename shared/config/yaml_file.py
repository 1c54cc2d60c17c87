"""Read YAML as people mean it: `2.4e9` is a number, `no` is a word, and a key appears once."""

import re
from pathlib import Path
from typing import Any, ClassVar

import yaml

from shared.errors import InputError

MAX_BYTES = 16_000_000
MAX_DEPTH = 32
MAX_VALUES = 2_000_000


class _Loader(yaml.CSafeLoader):
    """YAML 1.2's scalars, in place of 1.1's octal, base-60, dates and many spellings of true."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]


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
    return yaml.dump(
        document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None
    )


def read_text(path: Path, max_bytes: int) -> str:
    """A user's text file, in UTF-8."""
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
        if len(content) > max_bytes:
            raise InputError(f"{path}: larger than the limit of {max_bytes:,} bytes.")
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}.") from None


def parse_yaml(text: str, source: str) -> Any:
    """Parse `text`. Messages call it `source`."""
    try:
        _check_limits(text, source)
        _check_keys(yaml.compose(text, _Loader), source)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        hint = " Indent with spaces, not tabs." if re.search(r"^ *\t", text, re.MULTILINE) else ""
        raise InputError(
            f"{source}, line {line + 1}: not valid YAML: {error.problem}.{hint}"
        ) from None
    except InputError:
        raise
    except (yaml.YAMLError, ValueError, KeyError, AttributeError, IndexError) as error:
        # The last four come from values that do not fit an explicit tag, such as `!!int x`.
        raise InputError(f"{source}: not valid YAML: {error}") from None


def _check_limits(text: str, source: str) -> None:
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
        if values > MAX_VALUES:
            raise InputError(
                f"{source}: more than the limit of {MAX_VALUES:,} values, counting aliases."
            )


def _check_keys(node: yaml.Node | None, source: str) -> None:
    if isinstance(node, yaml.SequenceNode):
        for child in node.value:
            _check_keys(child, source)
    elif isinstance(node, yaml.MappingNode):
        seen = set()
        for key, child in node.value:
            if (name := str(key.value).lower()) in seen:
                raise InputError(
                    f"{source}, line {key.start_mark.line + 1}: '{key.value}' is given twice."
                )
            seen.add(name)
            _check_keys(child, source)


def line_of(text: str, keys: list[str | int]) -> int | None:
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
