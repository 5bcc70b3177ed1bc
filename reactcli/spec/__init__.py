"""Reads agent files, environment variables and trust records into an AgentSpec. Never runs user code."""
