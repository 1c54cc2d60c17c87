"""What a run needs to know of each recipe. Classes are named as `module:Class`."""

from collections.abc import Mapping
from typing import NamedTuple


class Recipe(NamedTuple):
    """`schemes` replaces the class behind a kind of scheme, for this recipe's bundles.

    Such a class is built as `(model, node)`. With no `decoder`, the bundle's is a `Codebook`.
    `byte_schemes` is the same for the packet radios.
    """

    decoder: str | None
    can_pause: bool = True
    schemes: Mapping[str, str] = {}
    byte_schemes: Mapping[str, str] = {}


RECIPES = {
    "compact": Recipe(None, schemes={"semantic": "shared.schemes.compact:Compact"}),
    "paper": Recipe("shared.networks.paper:PaperDecoder", can_pause=False),
}
# In bundles of format 1, the compact code needs pilots and a known length.
FORMAT_1_RECIPES = RECIPES | {"compact": Recipe("shared.networks.coherent:CoherentDecoder")}
