"""The bridge's state, in SQLite. Knows neither wire."""
