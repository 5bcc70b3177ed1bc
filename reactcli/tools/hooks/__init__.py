"""Hooks: the user's functions and commands that run around a tool call, before an answer, or at a pause."""
