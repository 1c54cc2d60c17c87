"""Scenario files: their schema, reading them, and changing their values."""
