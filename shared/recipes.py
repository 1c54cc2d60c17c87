"""What a run needs to know of each recipe. Classes are named as `module:Class`."""

from collections.abc import Mapping
from typing import NamedTuple


class Recipe(NamedTuple):
    """`schemes` replaces the class behind a kind of scheme, for this recipe's bundles.

    Such a class is built as `(model, node, spec)`. With no `decoder`, the bundle's is a `Codebook`.
    `byte_schemes` is the same for the packet radios.
    A recipe with networks of other shapes has its own `model` for the sensor, and its own `trial`:
    a function like `training.evaluate.assess`.
    """

    decoder: str | None
    can_pause: bool = True
    schemes: Mapping[str, str] = {}
    byte_schemes: Mapping[str, str] = {}
    model: str = "shared.inference:SensorModel"
    trial: str | None = None


# The schemes of a `fusion` model.
MESSAGES = ("semantic", "label", "label_and_doubt")
RECIPES = {
    "compact": Recipe(None, schemes={"semantic": "shared.schemes.compact:Compact"}),
    "paper": Recipe("shared.networks.paper:PaperDecoder", can_pause=False),
    "adopted": Recipe(
        None,
        schemes={"semantic": "shared.schemes.adopted:Adopted"},
        model="shared.adopted:AdoptedModel",
        trial="training.adopt.evaluation:assess",
    ),
    "split": Recipe(
        None,
        schemes={
            "semantic": "shared.schemes.split:Split",
            "label": "shared.schemes.rivals:WholeBudgetLabel",
            "jpeg": "shared.schemes.rivals:Jpeg",
            "webp": "shared.schemes.rivals:Webp",
            "capacity": "shared.schemes.rivals:Webp",
        },
        byte_schemes={
            "semantic": "shared.schemes.split_bytes:Features",
            "label": "shared.schemes.rivals:ByteLabel",
            "jpeg": "shared.schemes.rivals:ByteJpeg",
            "webp": "shared.schemes.rivals:ByteWebp",
        },
        trial="training.recipes.split.trial:assess",
    ),
    "fusion": Recipe(
        None,
        schemes=dict.fromkeys(MESSAGES, "shared.schemes.fused:Fused"),
        byte_schemes=dict.fromkeys(MESSAGES, "shared.schemes.fused:FusedBytes"),
        model="shared.fusion.model:ViewModel",
        trial="training.recipes.fusion.recipe:assess",
    ),
}
# In bundles of format 1, the compact code needs pilots and a known length.
FORMAT_1_RECIPES = RECIPES | {"compact": Recipe("shared.networks.coherent:CoherentDecoder")}
