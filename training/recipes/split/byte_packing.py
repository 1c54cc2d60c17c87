"""Give a split model its code for packet radios: train it, calibrate it, and make its files."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import save

from shared.bundle import BACKBONE, Bundle
from shared.images import Pixels
from shared.inference import Graph
from shared.networks.edge import EdgeNetworks
from shared.networks.split import to_unit
from shared.progress import steps
from shared.signals import Floats
from shared.split import payloads
from shared.split.calibration import RIVAL
from shared.split.payloads import FEATURES, PICTURE, Format, Shelf, payload_sizes
from training.corpus import Indices
from training.export import count_macs, export_graph
from training.recipes.split.byte_code import ByteCodec, train_byte_code
from training.recipes.split.calibrate import draw_images, fit_route
from training.recipes.split.fitting import Stage
from training.recipes.split.packing import OnPixels, serialise_halved
from training.recipes.split.trial import CHUNK, odds_by

WARM, COLD = Stage(20, 3000, 32, 2e-3, 0.02), Stage(200, 7500, 32, 5e-3, 0.02)
# Frames for calibrating each kind of payload: so many for each held-out image, up to a limit.
DRAWS, MOST_FRAMES = 8, 6000
BASIS_PIXELS = 2**21  # from which the transform of a new code is worked out


@dataclass(frozen=True)
class ByteStage:
    """`train` and `held` index `pixels`, uint8 `[images, size, size, channels]`, and `labels`."""

    pixels: Pixels
    labels: Indices
    train: Indices
    held: Indices
    effort: float
    seed: int

    def learn(self, start: Bundle | None, device: torch.device, checkpoint: Path) -> ByteCodec:
        """Begin from the code of `start`, if it has one for pictures with these channels."""
        pixels, (size, channels) = torch.from_numpy(self.pixels), self.pixels.shape[2:]
        torch.manual_seed(self.seed)
        codec, stage = ByteCodec(size, channels), COLD
        if (
            start
            and payloads.START in start.manifest.checksums
            and (start.manifest.image_channels == channels)
        ):
            decoder = {f"decoder.{k}": v for k, v in start.tensors(payloads.DECODER).items()}
            stored, stage = start.tensors(payloads.START) | decoder, WARM
            codec.load_state_dict({name: torch.tensor(value) for name, value in stored.items()})
        else:
            codec.start(pixels[self.train[:: len(self.train) * size**2 // BASIS_PIXELS + 1]])
        schedule = stage.schedule(len(self.train), self.effort, self.seed)
        train_byte_code(codec.to(device), pixels, self.train, schedule, checkpoint)
        return codec.cpu().requires_grad_(False)

    def pack(
        self, codec: ByteCodec, edge: EdgeNetworks, files: dict[str, bytes], facts: dict[str, Any]
    ) -> tuple[dict[str, bytes], dict[str, Any]]:
        """A bundle's `files` and its manifest's `facts`, with this code added or replaced."""
        pixels, one = self.pixels[self.held], torch.from_numpy(self.pixels[:1])
        graph = export_graph(OnPixels(codec.encoder).eval(), {"pixels": one}, ["features"])
        files = files | {
            payloads.ENCODER: graph.SerializeToString(),
            payloads.PRIOR: save(vars(coder := codec.prior.coder(codec.spreads))),
            payloads.DECODER: serialise_halved(codec.decoder),
            payloads.START: serialise_halved(codec, without=("decoder.",)),
        }
        macs = {
            "byte_encoder": count_macs(codec.encoder, to_unit(one)),
            "byte_decoder": count_macs(codec.decoder, codec.encoder(to_unit(one)), torch.zeros(1)),
        }

        own, encoder = odds_by(files[BACKBONE], pixels), Graph(files[payloads.ENCODER], Path())
        form = Format(pixels.shape[2], pixels.shape[3], own.shape[1], coder)
        measure = partial(
            self._measure, form, encoder, edge.with_decoder(codec.decoder.half().float())
        )
        shelves = {kind: measure(kind, own) for kind in (FEATURES, PICTURE)}
        shelves["rival"] = shelves[PICTURE]
        if files[RIVAL] != files[BACKBONE]:
            shelves["rival"] = measure(PICTURE, odds_by(files[RIVAL], pixels))
        files[payloads.MENUS] = save(
            {k: v.copy() for name, shelf in shelves.items() for k, v in shelf.tensors(name).items()}
        )
        ram_bytes = {payloads.PRIOR: coder.ram_bytes(form.blocks**2)}
        return files, facts | {"macs": facts["macs"] | macs, "ram_bytes": ram_bytes}

    def _measure(
        self, form: Format, encoder: Graph, networks: EdgeNetworks, kind: str, odds: Floats
    ) -> Shelf:
        """Send held-out images as real payloads. Both kinds get the same images and limits."""
        frames = min(DRAWS * len(odds), MOST_FRAMES) * min(self.effort, 1)
        images, limits = draw_images(odds, round(frames)), np.array(payload_sizes(form.size))
        # An image's frames are neighbours, and the golden ratio spreads them over the limits.
        entries, parts = (np.arange(len(images)) * 0.618034 % 1 * len(limits)).astype(int), []
        for step in steps(f"Sending {kind} as bytes", -(-len(images) // CHUNK)):
            part = slice(step * CHUNK, (step + 1) * CHUNK)
            sent = [
                form.write(kind, self.pixels[self.held[image]], encoder, odds[image], most)
                for image, most in zip(images[part], limits[entries[part]].tolist(), strict=True)
            ]
            _, words, pictures = zip(*form.read(sent, networks), strict=True)
            parts.append((networks.classify(np.array(pictures)), words, list(map(len, sent))))
        logits, told, sizes = map(np.concatenate, zip(*parts, strict=True))
        chances, labels = odds[images], self.labels[self.held][images]
        alone, quality = 1.0 * (chances.argmax(1) == labels), np.log(limits[entries])
        route = fit_route(chances, labels, alone, logits, told, quality, np.log(sizes))
        filled = [
            sizes[entries == n].mean() if n in entries else most for n, most in enumerate(limits)
        ]
        return Shelf(route, limits, np.round(filled).astype(np.int64))
