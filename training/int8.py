"""Quantise an ONNX graph to 8 bits, and find the RAM that it needs."""

import logging
import math
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import onnx
from numpy.typing import NDArray

import shared.inference  # noqa: F401  (turns ONNX Runtime's telemetry off before it loads)

# isort: split
from onnxruntime import quantization

Feed = dict[str, NDArray[Any]]
# These give another view of their input's bytes, or are part of the kernel before or after them.
_VIEWS = {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "DequantizeLinear"}


class _Reader:
    """Calibration inputs, in the form that ONNX Runtime asks for."""

    def __init__(self, feeds: Iterable[Feed]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self._feeds, None)


def quantise(content: bytes, feeds: Iterable[Feed]) -> bytes:
    """The graph with int8 weights and activations, whose ranges are those that `feeds` give.

    Weights have a scale for each channel. Inputs and outputs keep their types.
    """
    with tempfile.TemporaryDirectory() as folder:
        source, folded, out = (Path(folder, name) for name in ("source", "folded", "out"))
        source.write_bytes(content)
        logging.disable(logging.WARNING)  # it warns of every tensor that it leaves alone
        try:
            quantization.quant_pre_process(source, folded, skip_symbolic_shape=True)
            quantization.quantize_static(folded, out, _Reader(feeds), per_channel=True)
        finally:
            logging.disable(logging.NOTSET)
        model = onnx.load_model_from_string(out.read_bytes())
    model.graph.ClearField("value_info")
    return bytes(model.SerializeToString())


def peak_ram_bytes(content: bytes) -> int:
    """The most bytes of tensors that are alive at once, for one image, in the graph's own order.

    An operation holds its inputs and its output together. One whose result is only ever quantised
    writes 8 bits directly, as a microcontroller's kernels do. Constants stay in flash.
    """
    graph = onnx.shape_inference.infer_shapes(
        onnx.load_model_from_string(content), data_prop=True
    ).graph
    types = {v.name: v.type.tensor_type for v in (*graph.input, *graph.value_info, *graph.output)}
    users = defaultdict(list, {value.name: ["output"] for value in graph.output})
    for node in graph.node:
        for name in node.input:
            users[name].append(node.op_type)

    def quantised(name: str) -> bool:
        return set(users[name]) == {"QuantizeLinear"}

    def size(name: str, width: int = 0) -> int:
        tensor = types[name]
        width = width or onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).itemsize
        return width * math.prod(dim.dim_value or 1 for dim in tensor.shape.dim)

    # Each tensor's buffer, and each buffer's bytes, first step and last step.
    homes = {value.name: value.name for value in graph.input}
    buffers = {name: [size(name), 0, 0] for name in homes}
    for step, node in enumerate(graph.node):
        if not (inputs := [name for name in node.input if name in homes]):
            continue
        for name in inputs:
            buffers[homes[name]][2] = step
        for name in node.output:
            fused = node.op_type == "QuantizeLinear" and quantised(inputs[0])
            if node.op_type in _VIEWS or fused:
                homes[name] = homes[inputs[0]]
            else:
                homes[name], buffers[name] = name, [size(name, quantised(name)), step, step]
    for value in (value for value in graph.output if value.name in homes):
        buffers[homes[value.name]][2] = len(graph.node)
    alive = (
        sum(size for size, first, last in buffers.values() if first <= step <= last)
        for step in range(len(graph.node))
    )
    return max(alive) // (types[graph.input[0].name].shape.dim[0].dim_value or 1)
