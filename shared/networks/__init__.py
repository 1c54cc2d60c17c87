"""The neural networks. This is the only part of `shared` that imports torch."""
