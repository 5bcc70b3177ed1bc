"""Chooses the sources from which a remote model's context window is learned."""

from urllib.parse import urlsplit

from reactcli.models.catalog import ModelName
from reactcli.models.context_window import ContextWindow
from reactcli.models.providers.base import WireProvider
from reactcli.models.window_probes import LlamaCppProbe, OllamaProbe, WindowProbe
from reactcli.spec.context import AgentContext
from reactcli.spec.credentials import Credentials
from reactcli.spec.model_config import ModelConfig

_OLLAMA_PORT = 11434
_OLLAMA_DEFAULT_WINDOW = 4096


def build_context_window(
    name: ModelName, config: ModelConfig, credentials: Credentials, wire: WireProvider, context: AgentContext
) -> ContextWindow:
    probe: WindowProbe | None = None
    default = None
    is_ollama = name.vendor == "ollama" or urlsplit(credentials.url.value).port == _OLLAMA_PORT
    is_own_ollama = is_ollama and not is_ollama_cloud(name, credentials)
    if is_own_ollama:
        probe = OllamaProbe(wire)
    elif not is_ollama and (credentials.is_custom_url or credentials.vendor.is_from_table):
        probe = None if credentials.vendor.cloud else LlamaCppProbe(wire)
    if is_own_ollama and name.vendor == "ollama":  # assumed if the server does not say
        variable = context.environment.get("OLLAMA_CONTEXT_LENGTH") or ""
        default = int(variable) if variable.isdecimal() else _OLLAMA_DEFAULT_WINDOW
    return ContextWindow(
        str(name),
        configured=config.context_tokens,
        default=default,
        ignores_price_tier=config.context == "full",
        probe=probe,
        truncates_silently=is_own_ollama,
        warn=context.warn,
    )


def is_ollama_cloud(name: ModelName, credentials: Credentials) -> bool:
    """Ollama's cloud is not free, and runs each model with its full window."""
    host = urlsplit(credentials.url.value).hostname or ""
    return name.vendor == "ollama" and (name.name.endswith("cloud") or f".{host}".endswith(".ollama.com"))
