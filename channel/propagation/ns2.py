"""Read movement files in ns-2's syntax."""

import math
import re
from collections import defaultdict
from pathlib import Path

from channel.propagation.mobility import Route
from shared.config.yaml_file import read_text
from shared.errors import InputError

MAX_BYTES = 100_000_000

_NUMBER = r"([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d{1,2})?)"
_PLACE = re.compile(rf"\$node_\((\d{{1,9}})\) set ([xyz])_ {_NUMBER}")
_MOVE = re.compile(
    rf'\$ns_ at {_NUMBER} " ?\$node_\((\d{{1,9}})\) setdest {_NUMBER} {_NUMBER} {_NUMBER} ?"'
)

Move = tuple[float, ...]


def read_movements(path: str) -> dict[int, Route]:
    """Each node's route. Heights, and routing hints for ns-2's `god`, are ignored."""
    starts: dict[int, dict[str, float]] = defaultdict(dict)
    moves: dict[int, list[Move]] = defaultdict(list)
    for number, raw in enumerate(read_text(Path(path), MAX_BYTES).splitlines(), 1):
        line = " ".join(raw.lower().split("#")[0].split()).rstrip("; ")
        if match := _PLACE.fullmatch(line):
            starts[int(match[1])][match[2]] = float(match[3])
        elif (match := _MOVE.fullmatch(line)) and float(match[5]) >= 0:
            moves[int(match[2])].append(tuple(map(float, match.group(1, 3, 4, 5))))
        elif line and "god_" not in line:
            raise InputError(
                f"{path}, line {number}: expected '$node_(N) set X_ METRES' or "
                f"'$ns_ at TIME \"$node_(N) setdest X Y SPEED\"', but got '{raw.strip():.80}'."
            )
    for node in starts.keys() | moves.keys():
        if not {"x", "y"} <= starts[node].keys():
            raise InputError(f"{path}: node {node} has no starting X_ and Y_.")
    return {node: _route(start["x"], start["y"], moves[node]) for node, start in starts.items()}


def _route(x: float, y: float, moves: list[Move]) -> Route:
    """A new destination replaces the old one, from wherever the node has got to."""
    moves = sorted(moves, key=lambda move: move[0])
    stops = [(min([0.0, *(move[0] for move in moves)]), x, y)]
    until = [move[0] for move in moves[1:]] + [math.inf]
    for (start_s, to_x, to_y, speed), next_s in zip(moves, until, strict=False):
        distance = math.hypot(to_x - x, to_y - y)
        if speed and distance:
            stops.append((start_s, x, y))
            end_s = min(start_s + distance / speed, next_s)
            share = (end_s - start_s) * speed / distance
            x, y = x + share * (to_x - x), y + share * (to_y - y)
            stops.append((end_s, x, y))
    return Route.through(stops)
