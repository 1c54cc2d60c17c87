"""The channel: simulated time, links, the shared medium, batteries, fading and noise."""

import ssac  # noqa: F401  (keeps same-named files in the working folder from shadowing ours)
