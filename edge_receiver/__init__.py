"""The edge: classifies received frames, scores them, and writes the records."""

import ssac_home  # noqa: F401  (keeps files in the working folder from shadowing ours)
