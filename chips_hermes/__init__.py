"""A bridge between Chips and Hermes Agent."""

__version__ = "1.0.0"
