"""What a run needs to know of each recipe. Classes are named as `module:Class`."""

from collections.abc import Mapping
from typing import NamedTuple


class Recipe(NamedTuple):
    """`schemes` replaces the class behind a kind of scheme, for this recipe's bundles.

    Such a class is built as `(model, node)`.
    """

    decoder: str
    can_pause: bool = True
    schemes: Mapping[str, str] = {}


RECIPES = {
    "compact": Recipe("shared.networks.compact:CompactDecoder"),
    "paper": Recipe("shared.networks.paper:PaperDecoder", can_pause=False),
}
