"""Tests an agent with no API key, server or network."""

from reactcli.core.messages import Call, Message, Observation, Reply, User
from reactcli.models.scripted import ScriptedModel, ScriptError, SentRequest, call

__all__ = [
    "Call",
    "Message",
    "Observation",
    "Reply",
    "ScriptError",
    "ScriptedModel",
    "SentRequest",
    "User",
    "call",
]
