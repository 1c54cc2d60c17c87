"""Media decide who may send when, and who collides."""
