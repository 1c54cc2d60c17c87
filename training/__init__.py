"""Train, calibrate, export and evaluate model bundles."""

import ssac  # noqa: F401  (keeps same-named files in the working folder from shadowing ours)
