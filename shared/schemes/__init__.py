"""Baselines that share the channel, the medium and the records with the learned code."""
