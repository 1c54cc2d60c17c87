"""The shipped scenarios, and the commands that run, sweep and report on any scenario."""

import ssac_home  # noqa: F401  (keeps files in the working folder from shadowing ours)
