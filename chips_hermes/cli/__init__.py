"""The commands. Parses, calls, prints."""
