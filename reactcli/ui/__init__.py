"""The terminal interface: panels, approval prompts and the REPL."""
