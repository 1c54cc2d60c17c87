"""Many cameras, one event: what the sensors and the edge must agree on."""
