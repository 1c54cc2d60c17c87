"""Turn a user's own PyTorch networks into a calibrated bundle."""
