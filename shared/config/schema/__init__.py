"""The scenario format. The reference page and the JSON Schema are generated from it."""
