"""What Chips says: stored first, then given to its handlers, which ask who may do what."""
