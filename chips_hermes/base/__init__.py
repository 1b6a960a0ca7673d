"""What every part may use: paths, the clock, locks, text files, redaction and HTTP clients."""
