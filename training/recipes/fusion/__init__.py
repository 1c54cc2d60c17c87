"""The `fusion` recipe: codes for several views of one event, and an edge that fuses them."""
