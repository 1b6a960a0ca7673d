"""The pure core of a turn. No I/O, clock or randomness."""
