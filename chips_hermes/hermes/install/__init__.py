"""Hermes's program on this machine: what is installed, installing it, and updating it."""
