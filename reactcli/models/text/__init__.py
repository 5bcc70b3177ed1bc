"""The text protocol: an adapter that gives any provider tool calls."""
