"""Conversations, in memory and on disk."""
