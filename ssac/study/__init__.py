"""Run a scenario over a grid of settings and seeds, and sum up the results."""
