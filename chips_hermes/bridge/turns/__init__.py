"""Turns: queued, moved by the core, stored, carried out, and recorded with their outcomes."""
