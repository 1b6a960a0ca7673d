"""Carries out a turn's effects. Each does the I/O, decides nothing, and says what happened."""
