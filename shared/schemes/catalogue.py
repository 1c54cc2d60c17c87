"""Build the scheme that a node asks for."""

from shared.config.schema import methods
from shared.config.schema.scenario import Node
from shared.inference import SensorModel
from shared.plugins import Plugins
from shared.schemes import digital
from shared.schemes.base import Scheme


def build_scheme(node: Node, model: SensorModel, plugins: Plugins) -> Scheme | None:
    """None for `semantic` and `label`, whose ordered codes leave the length to the policy."""
    match spec := node.scheme:
        case methods.Jpeg():
            return digital.Jpeg(model, node, spec)
        case methods.Webp():
            return digital.Webp(model, node, spec)
        case methods.CustomScheme():
            scheme: Scheme = plugins.build(spec, Scheme, model, node)
            return scheme
    return None
