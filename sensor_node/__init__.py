"""The sensor: image, semantic encoder, choice of length, complex symbols."""

import ssac_home  # noqa: F401  (keeps files in the working folder from shadowing ours)
