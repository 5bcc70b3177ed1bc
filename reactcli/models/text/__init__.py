"""Tool calling in plain text (Thought, Action, Observation), for models without native tool calling."""
