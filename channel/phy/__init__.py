"""Physical layers turn a payload into time on air, and that into what the edge observes."""
