"""The agent loop, which is shared by every provider and by both tool protocols (native and text)."""
