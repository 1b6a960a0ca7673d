"""Hermes's wire and its files. Knows nothing of Chips."""
