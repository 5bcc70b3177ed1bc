"""One module per wire format, and the embedded engine. Knows nothing of tools or the terminal."""
