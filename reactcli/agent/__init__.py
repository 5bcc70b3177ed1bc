"""The Agent class, which is built from an AgentSpec and used by every front end."""

from reactcli.agent.agent import Agent

__all__ = ["Agent"]
