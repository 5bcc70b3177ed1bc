"""The Agent, built from one AgentSpec. Every front end is its client."""

from reactcli.agent.agent import Agent

__all__ = ["Agent"]
