"""What all of the bridge runs on: the failure policy, durable tasks and timers, and hooks."""
