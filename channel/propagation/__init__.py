"""What lies between a node and the edge: routes, fading and interference."""
