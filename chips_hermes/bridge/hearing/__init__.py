"""What Chips says: stored first, then routed to the room or agent that it is about."""
