"""What an agent is to be: its files, settings and trust, read into one AgentSpec. Runs no user code."""
