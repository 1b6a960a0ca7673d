"""The running bridge: routes events, carries out what `turn` decides, and recovers."""
