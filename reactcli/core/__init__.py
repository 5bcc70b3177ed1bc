"""The messages, events and errors that every layer uses, and a few low-level utilities."""

__version__ = "0.3.0"
