"""What a person sees: panels, approvals and the REPL."""
