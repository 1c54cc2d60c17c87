"""Read movement files in ns-2's syntax."""

import math
import re
from collections import defaultdict

from channel.propagation.mobility import Route
from shared.errors import InputError
from shared.text import read_text

MAX_BYTES = 100_000_000

_NUMBER = r"([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d{1,2})?)"
_LINE = re.compile(
    rf"(?:\$ns_? at {_NUMBER} )?\$node_? ?\((\d{{1,9}})\) "
    rf"(?:set ([xyz])_ {_NUMBER}|setdest {_NUMBER} {_NUMBER} {_NUMBER})"
)

# A time, and either a destination and speed or a coordinate to jump to.
Move = tuple[float, dict[str, float]]


def read_movements(path: str) -> dict[int, Route]:
    """Each node's route. Heights, and routing hints for ns-2's `god`, are ignored."""
    starts: dict[int, dict[str, float]] = defaultdict(dict)
    moves: dict[int, list[Move]] = defaultdict(list)
    for number, raw in enumerate(read_text(path, MAX_BYTES).splitlines(), 1):
        line = " ".join(raw.lower().split("#")[0].replace('"', " ").split()).rstrip("; ")
        time_s, node, axis, place, x, y, speed = (
            m.groups() if (m := _LINE.fullmatch(line)) else [""] * 7
        )
        if axis and not time_s:
            starts[int(node)][axis] = float(place)
        elif axis:
            moves[int(node)] += [(float(time_s), {axis: float(place)})] if axis != "z" else []
        elif time_s and float(speed) >= 0:
            moves[int(node)].append(
                (float(time_s), {"x": float(x), "y": float(y), "speed": float(speed)})
            )
        elif line and "god_" not in line:
            raise InputError(
                f"{path}, line {number}: expected '$node_(N) set X_ METRES' or "
                f"'$ns_ at TIME \"$node_(N) setdest X Y SPEED\"', but got '{raw.strip():.80}'."
            )
    for key in starts.keys() | moves.keys():
        jumps = (to for at_s, to in moves[key] if at_s == 0 and "speed" not in to)
        starts[key] = {axis: m for to in jumps for axis, m in to.items()} | starts[key]
        if not {"x", "y"} <= starts[key].keys():
            raise InputError(f"{path}: node {key} has no starting X_ and Y_.")
    return {key: _route(start["x"], start["y"], moves[key]) for key, start in starts.items()}


def _route(x: float, y: float, moves: list[Move]) -> Route:
    """A new destination replaces the old one, from wherever the node is. A jump stops it."""
    moves = sorted(moves, key=lambda move: move[0])
    stops = [(min([0.0, *(move[0] for move in moves)]), x, y)]
    until = [move[0] for move in moves[1:]] + [math.inf]
    for (start_s, to), next_s in zip(moves, until, strict=False):
        to_x, to_y, speed = to.get("x", x), to.get("y", y), to.get("speed")
        distance = math.hypot(to_x - x, to_y - y)
        if speed is None:
            stops += [(start_s, x, y), (start_s, to_x, to_y)]
            x, y = to_x, to_y
        elif speed and distance:
            stops.append((start_s, x, y))
            end_s = min(start_s + distance / speed, next_s)
            share = (end_s - start_s) * speed / distance
            x, y = x + share * (to_x - x), y + share * (to_y - y)
            stops.append((end_s, x, y))
    return Route.through(stops)
