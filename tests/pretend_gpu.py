"""A CUDA device that computes on the CPU, and refuses what a real one would: mixing the two.

`python -m tests.pretend_gpu` runs all of `scenarios.check_gpu` on it. That finds a tensor in the
wrong place, and says nothing of a real device's kernels or speed.
"""

from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CUDA = torch.device("cuda", 0)
MAY_MIX = {"copy_", "_has_compatible_shallow_copy_type", "__set__", "backward", "_parse_to"}


def on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


def tensors_in(values):
    return [each for each in tree_leaves(values) if isinstance(each, Tensor)]


def placed(result, gpu):
    for tensor in tensors_in(result):
        tensor.untyped_storage().on_gpu = gpu
    return result


def kind_of(value):
    if isinstance(value, torch.device) or (isinstance(value, str) and value in ("cpu", "cuda")):
        return torch.device(value).type
    return None


class Placement(TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), options=None):
        options, name = options or {}, function.__name__
        if name == "__get__":
            name = function.__self__.__name__
        tensors = tensors_in((arguments, options))
        there = list(map(on_gpu, tensors))
        if name == "device":
            return CUDA if any(there) else function(*arguments, **options)
        if name in MAY_MIX:
            return function(*arguments, **options)
        if name in ("numpy", "__array__") and any(there):
            raise TypeError("can't convert a CUDA tensor to numpy")
        given = (*arguments[1:2] * (name == "to"), options.get("device"), name)
        if wanted := next(filter(None, map(kind_of, given)), None):
            arguments = ["cpu" if kind_of(each) else each for each in arguments]
            options = {key: "cpu" if key == "device" else each for key, each in options.items()}
            result = function(*arguments, **options)
            moves = tensors and there[0] != (wanted == "cuda")
            return placed(result.clone() if moves else result, wanted == "cuda")
        # Scalars may stay on the CPU, and so may the indices into a CUDA tensor.
        strays = [t for t, gpu in zip(tensors, there, strict=True) if t.ndim and not gpu]
        if any(there) and strays and not (name in ("__getitem__", "__setitem__") and there[0]):
            raise RuntimeError(f"{name}: expected all tensors to be on the same device")
        result = function(*arguments, **options)
        return placed(result, True) if any(there) else result


@contextmanager
def pretend_gpu():
    import ssac.gpu_check  # noqa: F401  (libraries ask for the real device as they load)

    export = torch.onnx.export

    def export_from_cpu(network, inputs, **options):
        assert not any(map(on_gpu, [*network.parameters(), *inputs]))
        with torch.overrides._pop_mode_temporarily():
            return export(network, inputs, **options)

    with (
        patch("shared.networks.loading.is_available", lambda: True),
        patch("torch.onnx.export", export_from_cpu),
        Placement(),
    ):
        yield


if __name__ == "__main__":
    from scenarios.check_gpu import main

    with pretend_gpu(), patch("torch.cuda.get_device_name", lambda: "A pretended GPU"):
        raise SystemExit(main())
