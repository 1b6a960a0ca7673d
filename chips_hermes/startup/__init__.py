"""All that happens between the command line and a running bridge."""
