"""Make your own PyTorch encoder and decoder into a calibrated bundle. Example:

  python -m training.adopt nets.py --encoder Encoder --decoder Decoder \\
    --encoder-weights encoder.pt --decoder-weights decoder.pt \\
    --data photos --lengths 64 128 256 --out models/mine
  python -m scenarios.run fading_walk.yaml --model models/mine
"""

import argparse
from pathlib import Path
from types import ModuleType
from typing import Any

from shared.arguments import between, command_parser
from shared.errors import InputError, run_command, suggest
from shared.plugins import import_file, plugin_file


def parse_arguments() -> argparse.Namespace:
    parser = command_parser("training.adopt", __doc__)
    add = parser.add_argument
    add("file", help="a Python file or module with your networks, which is run")
    for role in ("encoder", "decoder"):
        add(
            f"--{role}",
            default=role,
            metavar="NAME",
            help="a module or a list of them in that file, or a function or class that gives one "
            f"with no arguments (default: {role})",
        )
        add(f"--{role}-weights", type=Path, metavar="FILE", help="a state_dict to load into it")
    add(
        "--data",
        required=True,
        help="images that the networks have not seen, or a set with val/ or test/",
    )
    add("--out", required=True, type=Path, help="the folder for the bundle")
    add(
        "--lengths",
        type=int,
        nargs="+",
        help="prefixes of the code, in complex symbols (default: all of it)",
    )
    add("--image-size", type=between(int, 1, 4096), default=32, help="default: 32")
    add("--image-channels", type=int, choices=(1, 3), help="default: what the encoder takes")
    add("--classes", nargs="+", help="in the order of the logits (default: sorted)")
    add("--seed", type=between(int, 0, 2**32), default=0, help="default: 0")
    return parser.parse_args()


def network(module: ModuleType, name: str, weights: Path | None) -> Any:
    """What `name` stands for, with its weights. Those are read as data, and run no code."""
    import torch
    from safetensors.torch import load_file

    if (found := getattr(module, name, None)) is None:
        raise InputError(f"{module.__file__} has no '{name}'. {suggest(name, vars(module))}")
    if isinstance(found, type) and not weights:
        raise InputError(f"a new {name} would be untrained. Give its weights too.")
    try:
        built = found() if callable(found) and not isinstance(found, torch.nn.Module) else found
    except TypeError as error:
        raise InputError(f"{name}: {error}. Name a function that builds it.") from None
    if weights:
        try:
            plain = weights.suffix == ".safetensors"
            state = load_file(weights) if plain else torch.load(weights, "cpu", weights_only=True)
            built.load_state_dict(state)
        except Exception as error:  # pickle, safetensors and torch share no narrower base
            raise InputError(f"{weights} is not a state_dict of {name}: {error!s:.400}") from None
    return built


def main() -> None:
    options = vars(parse_arguments())
    from training.adopt.pipeline import adopt, describe  # late, so that --help does not wait

    module = import_file(plugin_file(options.pop("file")))
    for role in ("encoder", "decoder"):
        options[role] = network(module, options[role], options.pop(f"{role}_weights"))
    print(describe(adopt(**options)), f"The bundle is in {options['out']}.", sep="\n")


if __name__ == "__main__":
    run_command(main)
