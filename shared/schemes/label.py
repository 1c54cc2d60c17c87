"""Send only the label, in a code that needs no pilots and no header."""

from collections.abc import Sequence

from shared.config.schema import methods
from shared.config.schema.node import Node
from shared.data.camera import Camera
from shared.errors import InputError
from shared.inference import SensorModel
from shared.schemes.base import Arrivals, Menu, Payload, Scheme, Verdict
from shared.schemes.pilotless import Reader
from shared.signals import LENGTHS, Floats
from shared.wire import Grant


class Label(Scheme):
    """The clean classifier's label. Its confidence stands in for Pre-Net."""

    lengths, per_node, needs_pilots = LENGTHS, False, False
    reads_estimate = False

    def __init__(self, model: SensorModel, node: Node, spec: methods.Label) -> None:
        super().__init__(model, node)
        if not model.bundle.classes:
            raise InputError("this model has no classes, so there is no label to send.")
        self.sensor_files = self.sensor_files or model.classifier_files
        # A length that never changes can have the best code of that length.
        self.finds_length = self._nested = node.policy.varies
        self._code, self.clean_accuracy = model.bundle.label_code, model.bundle.table.clean_accuracy
        self._codebook = self._code.nested if self._nested else self._code.separate

    @property
    def macs(self) -> int:
        return self.model.bundle.manifest.backbone_macs

    def table(self, pilots: int) -> Floats:
        return self._code.accuracy(self._code.arrival(self._nested), self.clean_accuracy)

    def blind_table(self) -> Floats:
        return self._code.accuracy(
            self._code.arrival(self._nested, blind=True), self.clean_accuracy
        )

    def odds(self, camera: Camera, images: list[int]) -> Floats:
        return camera.odds(images)

    def menu(self, camera: Camera, images: list[int], grants: list[Grant]) -> Menu:
        return self.offer(self.odds(camera, images))

    def offer(self, chances: Floats) -> Menu:
        """`menu`, from the `odds`."""

        def take(lengths: Sequence[int]) -> list[Payload]:
            sent = zip(lengths, chances.argmax(1), strict=True)
            return [Payload(self._codebook.words[length][label]) for length, label in sent]

        arrival = self._code.arrival(self._nested)
        return Menu(self._code.accuracy(arrival, chances.max(1)[:, None, None]), take)

    def open_edge(self, device: str) -> None:
        self._reader = Reader(self._codebook)

    def receive(self, arrivals: Arrivals) -> list[Verdict]:
        chances, _, _, snr = self._reader.read(arrivals)
        confidence = self._code.accuracy(chances.max(1).astype(float), self.clean_accuracy)
        columns = (column.tolist() for column in (chances.argmax(1), confidence, snr))
        return [
            Verdict(guess, False, sure, self.clean_accuracy - sure, snr=next_snr)
            for guess, sure, next_snr in zip(*columns, strict=True)
        ]
