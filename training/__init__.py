"""Train, calibrate, export and evaluate model bundles."""

import ssac_home  # noqa: F401  (keeps files in the working folder from shadowing ours)
