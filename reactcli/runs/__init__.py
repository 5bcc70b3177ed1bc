"""Many questions at once: batch, eval and replay."""
