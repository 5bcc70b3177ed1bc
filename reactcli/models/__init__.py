"""Talking to a model: one module for each wire format, the text protocol and the embedded engine."""
