"""Check that an encoder and a decoder keep the contract, and export them as ONNX graphs."""

import copy
import inspect
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from shared.adopted import BATCH, Pair
from shared.errors import InputError
from shared.images import Pixels
from shared.inference import Graph
from shared.signals import SNR_GRID_DB, Floats
from training.adopt.lowering import Lowered
from training.export import count_macs, export_graph

# Outputs may differ by this share of their spread, between batches and between runtimes.
TOLERANCE = 2e-3
_ADVICE = (
    "It must not branch or loop on a tensor's values. If an operation on complex numbers is the "
    "cause, work on torch.view_as_real(symbols)."
)


class Exported(NamedTuple):
    """A pair's graphs. `classes` counts its logits, and is 0 if it gives none."""

    pair: Pair
    encoder: bytes
    decoder: bytes
    classes: int
    rebuilds: bool


class _Theirs(nn.Module):
    """A copy of the user's network, on the CPU and ready to infer. Theirs is left as it is."""

    def __init__(self, network: nn.Module, role: str) -> None:
        super().__init__()
        if not isinstance(network, nn.Module):
            raise InputError(f"the {role} must be a torch.nn.Module, and is {network!r:.60}.")
        self.network = copy.deepcopy(network).cpu().float().eval().requires_grad_(False)
        self.role = role
        parameters = inspect.signature(network.forward).parameters
        second = [
            parameter.name
            for parameter in list(parameters.values())[1:2]
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
            and ("snr" in parameter.name.lower() or parameter.default is parameter.empty)
        ]
        self.by_name = "snr_db" in parameters
        self.takes_snr = self.by_name or bool(second)
        # It might be a noise level or a linear ratio, and nothing else would show that.
        self.notes = [
            f"The {role}'s argument `{name}` is given the SNR in dB. If it stands for anything "
            "else, take `snr_db` and convert it inside."
            for name in second
            if not self.by_name
        ]

    def call(self, first: Tensor, snr_db: Tensor) -> Any:
        try:
            if self.by_name:
                return self.network(first, snr_db=snr_db)
            return self.network(*(first, snr_db)[: 1 + self.takes_snr])
        except (RuntimeError, TypeError, ValueError, IndexError, AssertionError) as error:
            given = _shape(first) + f" and snr_db as {_shape(snr_db)}" * self.takes_snr
            hint = " Give image_size and image_channels if it expects others." * (first.ndim == 4)
            raise InputError(f"the {self.role} failed on {given}: {error}.{hint}") from error


class _Encoder(_Theirs):
    is_complex = False

    def forward(self, pixels: Tensor, snr_db: Tensor) -> tuple[Tensor]:
        code = self.call((pixels.permute(0, 3, 1, 2) / 255).contiguous(), snr_db)
        self.is_complex = isinstance(code, Tensor) and code.is_complex()
        parts = torch.view_as_real(code) if self.is_complex else code
        if not isinstance(parts, Tensor) or (*parts.shape[:1], *parts.shape[2:]) != (BATCH, 2):
            raise InputError(
                f"the encoder gave {_shape(code)} for {BATCH} images. Expected complex "
                f"[{BATCH}, symbols], or real [{BATCH}, symbols, 2]."
            )
        return (parts.float(),)


class _Decoder(_Theirs):
    def __init__(self, network: nn.Module, is_complex: bool, image: tuple[int, ...]) -> None:
        super().__init__(network, "decoder")
        self._is_complex, self._image, self.as_bytes = is_complex, (BATCH, *image), False

    def forward(self, parts: Tensor, snr_db: Tensor) -> tuple[Tensor, ...]:
        """The logits come first, and the picture as `[batch, size, size, channels]`."""
        given = self.call(torch.view_as_complex(parts) if self._is_complex else parts, snr_db)
        outputs = given if isinstance(given, tuple | list) else [given]
        real = [o for o in outputs if isinstance(o, Tensor) and o.is_floating_point()]
        logits = [o.float() for o in real if o.ndim == 2 and len(o) == BATCH]
        pictures = [255 * o.permute(0, 2, 3, 1) for o in real if o.shape == self._image]
        if not 0 < bool(logits) + bool(pictures) == len(outputs):
            raise InputError(
                f"the decoder gave {_shape(given)}. Expected logits [{BATCH}, classes], an image "
                f"{list(self._image)}, or a tuple of both."
            )
        if self.as_bytes:
            pictures = [picture.clamp(0, 255).round().to(torch.uint8) for picture in pictures]
        return *logits, *pictures


def _shape(value: object) -> str:
    if isinstance(value, Tensor):
        return f"{str(value.dtype).removeprefix('torch.')} {list(value.shape)}"
    if isinstance(value, tuple | list):
        return f"({', '.join(map(_shape, value))})"
    return f"a {type(value).__name__}"


class CheckedPair:
    """Building it finds every fault but a failed export. `pixels` are `2 * BATCH` images."""

    @torch.no_grad()
    def __init__(self, encoder: nn.Module, decoder: nn.Module, pixels: Pixels) -> None:
        self._images, self._snr_db = torch.tensor(pixels), torch.linspace(0, 20, 2 * BATCH)
        self._encoder = _Encoder(encoder, "encoder")
        code = self._each_alone(self._encoder, self._images)[0]
        if not code.flatten(1).any(1).any():
            raise InputError("the encoder gave only zeros, so there is nothing to send.")
        self._parts, self.width = code + 0.1 * code.std() * torch.randn_like(code), code.shape[1]
        image = (pixels.shape[3], *pixels.shape[1:3])
        self._decoder = _Decoder(decoder, self._encoder.is_complex, image)
        outputs = self._each_alone(self._decoder, self._parts)
        self.classes = outputs[0].shape[1] if outputs[0].ndim == 2 else 0
        self.rebuilds = outputs[-1].ndim == 4
        self.notes = self._encoder.notes + self._decoder.notes

    def _each_alone(self, network: _Theirs, inputs: Tensor) -> list[Tensor]:
        """The outputs for all `inputs`, once it is clear that none depends on its batch."""
        rows = torch.arange(2 * BATCH)
        first, second, mixed = (
            network(inputs[own], self._snr_db[own]) for own in (*rows.view(2, -1), rows[::2])
        )
        whole = [torch.cat(halves) for halves in zip(first, second, strict=True)]
        if not all(output.isfinite().all() for output in whole):
            raise InputError(f"the {network.role} gave NaN or infinity.")
        for output, again in zip(whole, mixed, strict=True):
            # A sensor sets each frame's power, so an encoder may scale by its batch's.
            if network is self._encoder:
                output, again = (nn.functional.normalize(c.flatten(1)) for c in (output, again))
            if _differ(output[::2], again):
                raise InputError(
                    f"the {network.role} gives an image another result in another batch. Take out "
                    "any noise or channel, and any statistic over the batch. `snr_db` is [batch]."
                )
        return whole

    @torch.no_grad()
    def without_channel(self, images: Floats, length: int, gain: float) -> list[Floats]:
        """The decoder's outputs, unclipped, for `images` in any range and in whole batches."""
        self._decoder.as_bytes, batches = False, []
        snr_db = torch.full([BATCH], float(SNR_GRID_DB[-1]))
        for batch in torch.tensor(images).float().split(BATCH):
            code = self._encoder(255 * batch, snr_db)[0].clone()
            code[:, length:] = 0
            code *= gain * length**0.5 / code.norm(dim=(1, 2), keepdim=True).clamp(min=1e-30)
            batches.append(self._decoder(code, snr_db))
        outputs = map(torch.cat, zip(*batches, strict=True))
        return [(each / 255 if each.ndim == 4 else each).numpy() for each in outputs]

    def export(self) -> Exported:
        """Each graph is checked against its network."""
        self._decoder.as_bytes = True
        encoder, encoder_macs = self._graph(self._encoder, self._images)
        decoder, decoder_macs = self._graph(self._decoder, self._parts)
        pair = Pair(
            width=self.width,
            encoder_macs=encoder_macs,
            decoder_macs=decoder_macs,
            encoder_takes_snr=self._encoder.takes_snr,
        )
        return Exported(pair, encoder, decoder, self.classes, self.rebuilds)

    @torch.no_grad()
    def _graph(self, network: _Theirs, inputs: Tensor) -> tuple[bytes, int]:
        (example, other), (low_db, high_db) = inputs.split(BATCH), self._snr_db.split(BATCH)
        expected = network(other, high_db)
        names = [f"output_{index}" for index in range(len(expected))]
        given = {"input": example, "snr_db": low_db}
        try:
            try:
                model = export_graph(network, given, names)
            except torch.onnx.OnnxExporterError:  # it knows only some complex operations
                with warnings.catch_warnings(action="ignore"):
                    model = export_graph(Lowered(network, (example, low_db)), given, names)
            content: bytes = model.SerializeToString()
            found = Graph(content, Path())(other.numpy(), high_db.numpy())
        except Exception as error:  # the exporter's errors share no narrower base
            cause: BaseException = error
            while cause.__cause__:
                cause = cause.__cause__
            raise InputError(
                f"the {network.role} cannot be exported to ONNX: {str(cause).splitlines()[0]:.300} "
                f"{_ADVICE}"
            ) from error
        if any(map(_differ, expected, map(torch.from_numpy, found))):
            raise InputError(
                f"the {network.role} gives other results once exported to ONNX. {_ADVICE}"
            )
        return content, count_macs(network, example, low_db)


def _differ(expected: Tensor, found: Tensor) -> bool:
    """By the root mean square, since a network that rounds may flip the odd value."""
    slack = 0.1 * (expected.dtype == torch.uint8)
    error, size = (
        float(values.square().mean().sqrt())
        for values in (expected.float() - found, 1.0 * expected)
    )
    return not error <= TOLERANCE * size + slack
