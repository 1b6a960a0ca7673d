"""Chips's wire: events, socket, HTTP, joining and files. Knows nothing of Hermes."""
