"""Build the scheme of each node, for the sensor and the edge alike."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from shared.config.schema.node import Node
from shared.errors import InputError, blaming
from shared.inference import SensorModel
from shared.plugins import Plugins
from shared.schemes.base import Scheme
from shared.schemes.offers import ByteScheme


class Schemes(dict[int, Scheme]):
    """Each node's scheme, by the node's index. A policy that it cannot follow is refused."""

    def __init__(self, nodes: list[Node], model: SensorModel, plugins: Plugins) -> None:
        shared: dict[tuple[object, ...], Scheme] = {}
        for node in nodes:
            for_bytes, policy = node.phy.carries_bytes, node.policy
            alike = policy.kind, getattr(policy, "name", ""), repr(policy.edge_half())
            key: tuple[object, ...]
            key = repr(node.scheme), *alike, policy.target_psnr_db is None, for_bytes
            key += node.place, node.view
            if (scheme := shared.get(key)) is None:
                with blaming(node.key("scheme")):
                    scheme = _build(node, model, plugins)
                if not scheme.per_node:
                    shared[key] = scheme
            with blaming(node.key("policy")):
                _check_target(scheme, node)
                if not for_bytes:
                    _check_pairing(scheme, node)
            self[node.index] = scheme.for_node(node)

    @property
    def use_device(self) -> bool:
        """Whether the edge runs torch for any of them."""
        return any(scheme.uses_device for scheme in self.values())

    def batches(self, nodes: Iterable[int]) -> dict[Scheme, list[int]]:
        """Places in `nodes`, gathered by scheme."""
        places = defaultdict(list)
        for place, node in enumerate(nodes):
            places[self[node]].append(place)
        return places


def _build(node: Node, model: SensorModel, plugins: Plugins) -> Scheme:
    recipe, for_bytes = model.bundle.recipe, node.phy.carries_bytes
    own = (recipe.byte_schemes if for_bytes else recipe.schemes).get(node.scheme.kind)
    if bool(node.fusion) != bool(model.bundle.viewpoints):
        raise InputError(
            "`fusion` needs a model of the recipe 'fusion', such as fashion-views or cifar10-views."
            if node.fusion
            else "this model fuses several views, so the scenario needs `fusion`: see four_views."
        )
    if node.fusion and not own:
        raise InputError(f"with fusion, it is one of {', '.join(recipe.schemes)}.")
    arguments = (model, node, node.scheme) if own else (model, node)
    scheme: Scheme = plugins.build(own or node.scheme, Scheme, *arguments, for_bytes=for_bytes)
    if isinstance(scheme, ByteScheme) != for_bytes:
        made, carried = ("symbols", "bytes") if for_bytes else ("bytes", "symbols")
        raise InputError(
            f"{type(scheme).__name__} makes {made}, and '{node.phy.kind}' carries {carried}."
        )
    return scheme


def _check_target(scheme: Scheme, node: Node) -> None:
    policy, name = node.policy, f"the scheme {type(scheme).__name__}"
    if policy.psnr_target_db(labelled=bool(scheme.model.bundle.classes)):
        if not scheme.gives_pictures:
            raise InputError(f"the target is a PSNR, and {name} gives no pictures.")
        steered = scheme.lengths or node.phy.carries_bytes
        if steered and policy.reads_table and not scheme.forecasts_psnr:
            raise InputError(f"'{policy.kind}' goes by PSNR here, and {name} has no table of it.")


def _check_pairing(scheme: Scheme, node: Node) -> None:
    policy, name = node.policy, f"the scheme {type(scheme).__name__}"
    if not scheme.lengths:
        if not policy.is_only_a_target:
            raise InputError(
                f"{name} sizes its own frames, so it cannot follow this '{policy.kind}' policy. "
                "Give it only a target, as in {kind: pssg, target_accuracy: 0.9}, or give the "
                "scheme `lengths`."
            )
    elif policy.reads_table and np.isnan(scheme.table(0)[0, 0]):
        raise InputError(f"'{policy.kind}' goes by accuracy, and {name} has no `table`.")
    elif policy.weights and (policy.ignores_weights or policy.holds(False)):
        raise InputError(
            f"this '{policy.kind}' policy cannot steer by the {policy.measure}. Use pssg, and let "
            "it choose for every frame."
        )
    elif policy.must_pause and not scheme.can_pause:
        raise InputError(f"this model scales each frame as a whole, so it cannot be {policy.kind}.")
