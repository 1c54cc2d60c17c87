"""Rewrite a network's complex arithmetic on real and imaginary parts, since ONNX has none.

An operation that is not named here is taken to be linear, as slicing, padding and summing are, and
is applied to each part. The caller must check the result against the network.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.fx.node import map_aggregate


@dataclass
class _Parts:
    real: Any
    imag: Any


def _parts(value: Any) -> _Parts:
    """Of a tensor or a number, which may be real."""
    if isinstance(value, Tensor) and not value.is_complex():
        return _Parts(value, torch.zeros_like(value))
    return _Parts(value.real, value.imag)


def _add(a: Any, b: Any, alpha: float = 1) -> _Parts:
    a, b = _parts(a), _parts(b)
    return _Parts(a.real + alpha * b.real, a.imag + alpha * b.imag)


def _product(times: Callable[[Any, Any], Any], a: Any, b: Any) -> _Parts:
    a, b = _parts(a), _parts(b)
    real = times(a.real, b.real) - times(a.imag, b.imag)
    return _Parts(real, times(a.real, b.imag) + times(a.imag, b.real))


def _inverse(value: Any) -> _Parts:
    z = _parts(value)
    power = z.real**2 + z.imag**2
    return _Parts(z.real / power, -z.imag / power)


def _polar(size: Any, angle: Tensor) -> _Parts:
    return _Parts(size * angle.cos(), size * angle.sin())


def _size(z: _Parts) -> Any:
    return (z.real**2 + z.imag**2) ** 0.5


def _power(z: _Parts, exponent: float) -> _Parts:
    return _polar(_size(z) ** exponent, exponent * z.imag.atan2(z.real))


_RULES: dict[str, Callable[..., Any]] = {
    "complex": _Parts,
    "polar": _polar,
    "view_as_complex": lambda pairs: _Parts(pairs[..., 0], pairs[..., 1]),
    "view_as_real": lambda z: torch.stack([z.real, z.imag], -1),
    "real": lambda z: z.real,
    "imag": lambda z: z.imag,
    "abs": _size,
    "angle": lambda z: z.imag.atan2(z.real),
    **dict.fromkeys(["conj", "_conj", "conj_physical"], lambda z: _Parts(z.real, -z.imag)),
    "add": _add,
    "sub": lambda a, b, alpha=1: _add(a, b, -alpha),
    "rsub": lambda a, b, alpha=1: _add(b, a, -alpha),
    "mul": partial(_product, operator.mul),
    **dict.fromkeys(["matmul", "mm", "bmm"], partial(_product, operator.matmul)),
    "div": lambda a, b: _product(operator.mul, a, _inverse(b)),
    "reciprocal": _inverse,
    "exp": lambda z: _polar(z.real.exp(), z.imag),
    "pow": _power,
    "sqrt": partial(_power, exponent=0.5),
    "square": lambda z: _product(operator.mul, z, z),
    "eq": lambda a, b: _size(_add(a, b, -1)) == 0,
    "ne": lambda a, b: _size(_add(a, b, -1)) != 0,
    "_assert_tensor_metadata": lambda *_, **__: None,
}


class _Interpreter(fx.Interpreter):
    def get_attr(self, target: Any, args: Any, kwargs: Any) -> Any:
        value = super().get_attr(target, args, kwargs)
        return _parts(value) if isinstance(value, Tensor) and value.is_complex() else value

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        given: list[Any] = []
        map_aggregate((args, kwargs), given.append)
        if target is operator.getitem:
            return target(*args)
        name = target.__name__.partition(".")[0]
        if not any(map(_is_complex, given)) and name not in ("complex", "polar", "view_as_complex"):
            return target(*args, **kwargs)
        if name in _RULES:
            return _RULES[name](*args, **kwargs)
        if name.endswith("norm"):
            return target(_size(args[0]), *args[1:], **kwargs)
        real, imag = (
            target(*own[0], **own[1])
            for part in ("real", "imag")
            for own in [map_aggregate((args, kwargs), partial(_part, part))]
        )
        if name in ("var", "std"):
            return real + imag if name == "var" else _size(_Parts(real, imag))
        return _Parts(real, imag) if isinstance(real, Tensor) else list(map(_Parts, real, imag))


def _is_complex(value: Any) -> bool:
    return isinstance(value, _Parts | complex) or getattr(value, "is_complex", None) is True


def _part(name: str, value: Any) -> Any:
    if isinstance(value, torch.dtype):
        return value.to_real()
    numeric = isinstance(value, Tensor) and value.is_floating_point()
    return getattr(_parts(value), name) if numeric or _is_complex(value) else value


class Lowered(nn.Module):
    """`network` with no complex tensor in it, for real inputs of the shapes of `inputs`."""

    def __init__(self, network: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        super().__init__()
        functional = torch.export.export(network, inputs).run_decompositions({})
        self._traced = functional.module(check_guards=False)
        self.training = False

    def forward(self, first: Tensor, second: Tensor) -> Any:
        return _Interpreter(self._traced).run(first, second)
