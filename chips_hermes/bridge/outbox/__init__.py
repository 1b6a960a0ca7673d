"""Events for Chips: stored with their cause, then delivered in order, with their files."""
