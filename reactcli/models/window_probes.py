"""Asks Ollama and llama.cpp for the context window that they run a model with."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from reactcli.core.deadline import Deadline
from reactcli.core.errors import LimitError, ProviderError, RefusalError, RetryableError
from reactcli.core.messages import Json
from reactcli.models.providers.base import WireProvider

_TIMEOUT_SECONDS = 5.0


class _ServerProbe:
    """A server that cannot say is asked only `attempts` times. One that is down is asked again."""

    def __init__(self, provider: WireProvider, attempts: int) -> None:
        self._provider = provider
        self._attempts_left = attempts

    def _try(self, read: Callable[[], Any], deadline: Deadline) -> int | None:
        if not self._attempts_left:
            return None
        window = None
        try:
            window = read()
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


class OllamaProbe(_ServerProbe):
    is_recognised = True

    def __init__(self, provider: WireProvider) -> None:
        super().__init__(provider, attempts=2)  # the second comes after a request has loaded the model

    def read(self, deadline: Deadline) -> int | None:
        return self._try(lambda: self._load_and_read(deadline), deadline)

    def _load_and_read(self, deadline: Deadline) -> Any:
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


class LlamaCppProbe(_ServerProbe):
    def __init__(self, provider: WireProvider) -> None:
        super().__init__(provider, attempts=1)

    @property
    def is_recognised(self) -> bool:
        return self._provider.transport.is_llama_cpp

    def read(self, deadline: Deadline) -> int | None:
        return self._try(lambda: self._read_properties(deadline), deadline)

    def _read_properties(self, deadline: Deadline) -> Any:
        properties = self._fetch("/props", Deadline(_TIMEOUT_SECONDS, deadline))
        return properties["default_generation_settings"]["n_ctx"]


def _normalize_name(model: str) -> str:
    return model.lower().removesuffix(":latest")
