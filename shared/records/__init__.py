"""A run's folder: its columns, its summary, and the verdict in words."""
