"""Asks Ollama and llama.cpp for the context window that they run a model with."""

from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any, ClassVar

from reactcli.core.deadline import Deadline
from reactcli.core.errors import LimitError, ProviderError, RefusalError, RetryableError
from reactcli.core.messages import Json
from reactcli.models.providers.base import WireProvider

_TIMEOUT_SECONDS = 5.0


class WindowProbe(ABC):
    """Asks a self-hosted server for its window. One that is down is asked again without limit."""

    max_attempts: ClassVar[int]  # how often a server is asked that is up but does not say

    def __init__(self, provider: WireProvider) -> None:
        self._provider = provider
        self._attempts_left = self.max_attempts

    @property
    @abstractmethod
    def is_recognised(self) -> bool:
        """Whether the server is known to be of the kind that can answer."""

    @abstractmethod
    def _fetch_window(self, deadline: Deadline) -> Any:
        """Return the value that the server gives, unchecked."""

    def read(self, deadline: Deadline) -> int | None:
        if not self._attempts_left:
            return None
        window = None
        try:
            window = self._fetch_window(deadline)
        except RetryableError:
            if not self._provider.transport.last_headers:
                return None
        except (ProviderError, LimitError, RefusalError, AttributeError, KeyError, TypeError):
            deadline.check()
        self._attempts_left -= 1
        return window if type(window) is int and window > 0 else None

    def _fetch(self, path: str, deadline: Deadline, body: Json | None = None) -> Any:
        root = self._provider.endpoint.base_url.partition("?")[0].removesuffix("/v1")
        return self._provider.transport.fetch_json(root + path, deadline, body)


class OllamaProbe(WindowProbe):
    max_attempts = 2  # the second comes after a request has loaded the model

    @property
    def is_recognised(self) -> bool:
        return True

    def _fetch_window(self, deadline: Deadline) -> Any:
        """Ollama decides on the window when it loads a model, which a request without a prompt does."""
        entry = self._find_loaded_model(deadline)
        if entry is None:
            with suppress(ProviderError):  # the first real request reports the same error
                self._fetch(
                    "/api/generate", deadline, {"model": self._provider.endpoint.model, "stream": False}
                )
            entry = self._find_loaded_model(deadline)
        return entry and entry.get("context_length")

    def _find_loaded_model(self, deadline: Deadline) -> Json | None:
        wanted = _normalize_name(self._provider.endpoint.model)
        loaded: list[Json] = self._fetch("/api/ps", Deadline(_TIMEOUT_SECONDS, deadline))["models"] or []
        for entry in loaded:
            if _normalize_name(entry.get("name") or entry["model"]) == wanted:
                return entry
        return None


class LlamaCppProbe(WindowProbe):
    max_attempts = 1

    @property
    def is_recognised(self) -> bool:
        return self._provider.transport.is_llama_cpp

    def _fetch_window(self, deadline: Deadline) -> Any:
        properties = self._fetch("/props", Deadline(_TIMEOUT_SECONDS, deadline))
        return properties["default_generation_settings"]["n_ctx"]


def _normalize_name(model: str) -> str:
    return model.lower().removesuffix(":latest")
