"""What every layer speaks: messages, events and errors, and a little plumbing."""

__version__ = "0.3.0"
