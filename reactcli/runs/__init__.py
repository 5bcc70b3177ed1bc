"""Runs over many questions: batch, eval and replay."""
