"""The providers, their default models, and what a model's name means."""

from dataclasses import dataclass

from reactcli.core.errors import UsageError, suggest

DEFAULT_CLAUDE = "claude-sonnet-5-6"
DEFAULT_OPENAI = "gpt-6-luna"

# Each backend's default model. For the last two, it depends on what the user has downloaded.
_BACKENDS = {
    "anthropic": DEFAULT_CLAUDE,
    "openai": DEFAULT_OPENAI,
    "openai-responses": DEFAULT_OPENAI,
    "openai-chat": DEFAULT_OPENAI,
    "ollama": "",
    "local": "",
}


@dataclass(frozen=True)
class Vendor:
    url: str
    url_variable: str
    key_variable: str | None


VENDORS = {
    "anthropic": Vendor("https://api.anthropic.com", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
    "openai": Vendor("https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY"),
    "ollama": Vendor("http://127.0.0.1:11434/v1", "OLLAMA_HOST", None),
}


@dataclass(frozen=True)
class ModelName:
    """What `-m` says, parsed."""

    backend: str
    name: str

    @classmethod
    def parse(cls, spec: str) -> "ModelName":
        spec = spec.strip()
        if " --" in spec:
            raise UsageError(f"{spec!r} is more than a model's name. Give its flags apart from it.")
        if spec.startswith("claude-"):
            return cls("anthropic", spec)
        if spec.startswith("gpt-"):
            return cls("openai", spec)
        backend, _, name = spec.partition(":")
        if backend not in _BACKENDS:
            raise UsageError(
                f"Unknown model {spec!r}. Write BACKEND:NAME, as in ollama:qwen3:4b. "
                f"{suggest(backend, _BACKENDS)}"
            )
        if backend == "ollama" and not name:
            raise UsageError(f"Name the model, as in {backend}:qwen3:4b.")
        return cls(backend, name or _BACKENDS[backend])

    @property
    def vendor(self) -> str:
        """`anthropic`, `openai`, `ollama` or `local`: whose key and address apply."""
        return self.backend.partition("-")[0]

    def __str__(self) -> str:
        return f"{self.backend}:{self.name}" if self.name else self.backend
