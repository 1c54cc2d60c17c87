"""The channel: simulated time, links, the shared medium, batteries, fading and noise."""

import ssac_home  # noqa: F401  (keeps files in the working folder from shadowing ours)
