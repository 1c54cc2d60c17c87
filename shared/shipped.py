"""Where the shipped files are, and the data sets that go by a name."""

from pathlib import Path

ASSETS = Path(__file__).parent / "assets"
SAMPLE = "fashion-sample"
DOWNLOADS = {"cifar10": "CIFAR10", "stl10": "STL10", "fashion": "FashionMNIST"}
NAMED = (SAMPLE, *DOWNLOADS)
