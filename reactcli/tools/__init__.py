"""Loading tools, deciding whether a call may run, and running it."""
