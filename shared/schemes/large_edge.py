"""What the schemes of a `split` model share at the edge."""

from shared.images import Pixels
from shared.schemes.base import Scheme
from shared.split.habits import Habits


class LargeEdge(Scheme):
    """A scheme whose pictures go to a split model's large network."""

    uses_device = True

    def open_edge(self, device: str) -> None:
        from shared.networks.edge import load_networks  # torch, which sensors do without

        super().open_edge(device)
        self.networks = load_networks(self.model.bundle, device)
        self.habits = Habits()

    def operations(self, name: str) -> int:
        """Multiply-accumulates of the `encoder`, the `decoder`, the `edge` or the `rival`."""
        return int(self.model.bundle.manifest.training["macs"][name])

    def classify(self, pixels: Pixels) -> int:
        return int(self.networks.classify(pixels[None]).argmax())
