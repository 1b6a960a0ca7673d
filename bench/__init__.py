"""Measurements of the real command: `./run bench` and `./run chaos`."""
