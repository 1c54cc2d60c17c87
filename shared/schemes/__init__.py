"""Schemes turn images into payloads at the sensor, and what arrives into outputs at the edge."""
