"""Turn trained networks into the ONNX graphs that a sensor runs."""

import logging
import warnings
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from shared.errors import need_extra
from shared.networks.codec import Encoder
from shared.networks.prenet import PreNet

if TYPE_CHECKING:
    import onnx


def check_exporter() -> None:
    """Exporting comes last, so a job that ends with it calls this first."""
    need_extra("train", "Writing a model", "onnx", "onnxscript")


class _SensorCodec(nn.Module):
    def __init__(self, encoder: Encoder, prenet: PreNet) -> None:
        super().__init__()
        self.encoder, self.prenet = encoder, prenet

    def forward(self, features: Tensor, snr_db: Tensor) -> tuple[Tensor, Tensor]:
        chances = self.prenet(self.encoder.statistics(features))
        return self.encoder(features, snr_db), chances


def count_macs(network: nn.Module, *inputs: Tensor) -> int:
    """Multiply-accumulate operations in convolutions and matrix products, for each frame."""
    # The counter sees attention only as plain matrix products.
    with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH), torch.no_grad():
        network(*(tensor.detach() for tensor in inputs))
    return int(counter.get_total_flops()) // 2 // len(inputs[0])


def export_backbone(backbone: nn.Module, pixels: Tensor) -> tuple[bytes, int]:
    """The graph for one image, and its operation count. Large weights are stored in 16 bits."""
    from onnx import TensorProto, helper, numpy_helper  # late, so that `check_exporter` can speak

    backbone = backbone.cpu().eval().requires_grad_(False)
    model = export_graph(backbone, {"pixels": pixels[:1]}, ["features"])
    casts = []
    for tensor in model.graph.initializer:
        weights, name = numpy_helper.to_array(tensor), tensor.name
        if weights.dtype == np.float32 and weights.size > 1024 and np.abs(weights).max() < 6e4:
            tensor.CopyFrom(numpy_helper.from_array(weights.astype(np.float16), f"{name}.half"))
            casts.append(helper.make_node("Cast", [tensor.name], [name], to=TensorProto.FLOAT))
    for cast in casts:
        model.graph.node.insert(0, cast)
    return model.SerializeToString(), count_macs(backbone, pixels[:1])


def export_codec(encoder: Encoder, prenet: PreNet, features: Tensor) -> tuple[bytes, int]:
    codec = _SensorCodec(encoder, prenet).eval().requires_grad_(False)
    # A lone frame pays for a whole batch, which matters only where features are a whole map.
    batch = 32 if features.ndim == 2 else 8
    inputs = {"features": features[[0] * batch], "snr_db": torch.zeros(batch)}
    model = export_graph(codec, inputs, ["symbols", "chances"])
    return model.SerializeToString(), count_macs(codec, *inputs.values())


def export_graph(
    network: nn.Module, inputs: dict[str, Tensor], outputs: list[str]
) -> "onnx.ModelProto":
    """A graph for exactly the shapes of `inputs`."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=outputs,
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    # The exporter's notes hold stack traces, with paths of the machine that trained the model.
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    return model
