"""The bridge's end of the Hermes plugin. Everything else works without it."""
