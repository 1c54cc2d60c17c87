"""Measured traces: from a text table to an SNR at any time."""
