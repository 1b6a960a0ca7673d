"""The real command under seeded random faults, with Hermes running commands that leave marks."""
