"""Labelled images, and which of them each frame shows."""
