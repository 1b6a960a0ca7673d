"""What a turn does next, and every word of it. No I/O, clock or randomness: start at `core`."""
