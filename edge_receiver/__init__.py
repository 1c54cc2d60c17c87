"""The edge: classifies received frames, scores them, and writes the records."""

import ssac  # noqa: F401  (keeps same-named files in the working folder from shadowing ours)
