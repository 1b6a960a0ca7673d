"""The settings that Chips shows: a module for each, and in `loop` all that they share."""
