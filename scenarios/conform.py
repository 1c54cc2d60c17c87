"""Try a scenario's plugins in every pairing with the simulator's own kinds. Example:

python -m scenarios.conform examples/plugins.yaml --plugin examples/my_policy.py \\
  --plugin examples/my_scheme.py
"""

from shared.arguments import command_parser
from shared.config.scenario_file import load_scenario
from shared.errors import printable, run_command
from shared.plugins import Plugins, add_plugin_argument


def main() -> int:
    parser = command_parser("scenarios.conform", __doc__)
    parser.add_argument("scenario", help="names the model, and the plugins with their options")
    add_plugin_argument(parser)
    arguments = parser.parse_args()

    from ssac.conformance import check_all  # imports torch

    results = check_all(load_scenario(arguments.scenario), Plugins(arguments.plugin))
    broken = ran = 0
    for name, result, breaks in results:
        print(printable(f"{name}: {result}"), flush=True)
        broken, ran = broken + breaks, ran + (result == "ok")
    print(f"{ran} pairings keep the rules, and {broken} break one.")
    return 1 if broken or not ran else 0


if __name__ == "__main__":
    run_command(main)
