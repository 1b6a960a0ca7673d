"""SQLite: the file, its formats, its backups, and typed tables. Knows neither wire."""
