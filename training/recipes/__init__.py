"""The ways to train a sensor's encoder and the edge's decoder."""
