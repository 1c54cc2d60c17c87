"""Make the keys for a run across machines.

Give DIR/channel to the channel, and DIR/peer to the sensors and the edge, each with --keys.
"""

from pathlib import Path

from shared.arguments import command_parser
from shared.errors import run_command
from shared.transport.keys import make_keys


def main() -> None:
    parser = command_parser("scenarios.keys", __doc__)
    parser.add_argument("folder", type=Path, metavar="DIR", help="where to write them")
    folder = parser.parse_args().folder
    make_keys(folder)
    print(f"Copy {folder / 'channel'} to the channel's host, and {folder / 'peer'} to the others.")


if __name__ == "__main__":
    run_command(main)
