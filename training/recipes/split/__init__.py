"""The stages of the `split` recipe: a light sensor and a heavy edge."""
