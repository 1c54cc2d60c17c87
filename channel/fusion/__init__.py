"""Scenes, whose cameras send each event in turns, when asked, or all at once."""
