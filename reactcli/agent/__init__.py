"""The Agent class, which is built from an AgentSpec and used by every front end."""

from reactcli.agent.agent import Agent
from reactcli.agent.resume import Decision
from reactcli.agent.session import Task
from reactcli.loop.run import ResumePoint

__all__ = ["Agent", "Decision", "ResumePoint", "Task"]
