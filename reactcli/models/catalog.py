"""Model names: the defaults, and what a SPEC means."""

from dataclasses import dataclass

from reactcli.core.errors import UsageError, suggest

DEFAULT_CLAUDE = "claude-sonnet-5-6"
DEFAULT_OPENAI = "gpt-6-luna"
DEFAULT_LOCAL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"

# Each backend's default model. Ollama has none, since it depends on what the user has pulled.
_BACKENDS = {
    "anthropic": DEFAULT_CLAUDE,
    "openai": DEFAULT_OPENAI,
    "openai-responses": DEFAULT_OPENAI,
    "openai-chat": DEFAULT_OPENAI,
    "ollama": "",
    "local": DEFAULT_LOCAL,
}


@dataclass(frozen=True)
class ModelSpec:
    backend: str
    name: str

    @classmethod
    def parse(cls, spec: str) -> "ModelSpec":
        spec = spec.strip()
        if spec.startswith(("claude-", "gpt-")):
            return cls("anthropic" if spec.startswith("claude-") else "openai", spec)
        backend, _, name = spec.partition(":")
        if backend not in _BACKENDS:
            raise UsageError(
                f"Unknown model {spec!r}. Write BACKEND:NAME, as in ollama:qwen3:4b. "
                f"{suggest(backend, _BACKENDS)}"
            )
        if not (name := name or _BACKENDS[backend]):
            raise UsageError(f"Name the model, as in {backend}:qwen3:4b.")
        return cls(backend, name)

    @property
    def vendor(self) -> str:
        """`anthropic`, `openai`, `ollama` or `local`: whose key and address apply."""
        return self.backend.partition("-")[0]

    def __str__(self) -> str:
        return "local" if self == ModelSpec("local", DEFAULT_LOCAL) else f"{self.backend}:{self.name}"
