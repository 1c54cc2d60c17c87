"""The sensor: image, semantic encoder, choice of length, complex symbols."""

import ssac  # noqa: F401  (keeps same-named files in the working folder from shadowing ours)
