"""The parts of a `split` model that the schemes and training share."""
