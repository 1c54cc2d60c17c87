"""The shipped scenarios, and the commands that run, sweep and report on any scenario."""

import ssac  # noqa: F401  (keeps same-named files in the working folder from shadowing ours)
