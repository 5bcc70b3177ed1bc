"""The built-in providers, and what a model's name means."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from reactcli.core.errors import UsageError
from reactcli.guard.secrets import names_a_secret

DEFAULT_CLAUDE = "claude-sonnet-5-6"
DEFAULT_OPENAI = "gpt-6-luna"

Wire = Literal["anthropic", "openai-chat", "openai-responses"]
OPENAI_WIRES = ("openai-chat", "openai-responses")  # as backends, these are `openai` held to one format
VARIABLE = re.compile(r"\$\{(\w+)\}")  # in a header


@dataclass(frozen=True)
class Vendor:
    """A provider: how to speak to it, where, and with which key."""

    wire: Wire | None  # None goes by the address
    url: str = ""  # empty where each account has its own
    key_variable: str | None = None
    url_variable: str | None = None
    needs_key: bool = True  # at `url`, or anywhere if there is none
    headers: Mapping[str, str] = field(default_factory=dict)
    images: bool = True  # whether its models take them, unless `[models]` says otherwise
    pdfs: bool = False
    cloud: str = ""  # the `anthropic` package's client for it
    is_from_table: bool = False

    @property
    def secret_variables(self) -> list[str]:
        in_headers = (name for text in self.headers.values() for name in VARIABLE.findall(text))
        return [*filter(None, [self.key_variable]), *filter(names_a_secret, in_headers)]


VENDORS = {
    "anthropic": Vendor(
        "anthropic", "https://api.anthropic.com", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", pdfs=True
    ),
    "openai": Vendor(None, "https://api.openai.com/v1", "OPENAI_API_KEY", "OPENAI_BASE_URL", pdfs=True),
    "openrouter": Vendor("openai-chat", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", pdfs=True),
    "gemini": Vendor(
        "openai-chat", "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"
    ),
    "groq": Vendor("openai-chat", "https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "deepseek": Vendor("openai-chat", "https://api.deepseek.com", "DEEPSEEK_API_KEY", images=False),
    "mistral": Vendor("openai-chat", "https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
    "xai": Vendor("openai-chat", "https://api.x.ai/v1", "XAI_API_KEY"),
    "together": Vendor("openai-chat", "https://api.together.xyz/v1", "TOGETHER_API_KEY"),
    "ollama": Vendor(
        "openai-chat", "http://127.0.0.1:11434/v1", "OLLAMA_API_KEY", "OLLAMA_HOST", needs_key=False
    ),
    "lmstudio": Vendor("openai-chat", "http://localhost:1234/v1", needs_key=False),
    "azure": Vendor("openai-responses", "", "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT", pdfs=True),
    "bedrock": Vendor(
        "anthropic",
        key_variable="AWS_BEARER_TOKEN_BEDROCK",
        url_variable="ANTHROPIC_BEDROCK_BASE_URL",
        needs_key=False,
        pdfs=True,
        cloud="AnthropicBedrock",
    ),
    "vertex": Vendor(
        "anthropic",
        url_variable="ANTHROPIC_VERTEX_BASE_URL",
        needs_key=False,
        pdfs=True,
        cloud="AnthropicVertex",
    ),
    "foundry": Vendor(
        "anthropic",
        key_variable="ANTHROPIC_FOUNDRY_API_KEY",
        url_variable="ANTHROPIC_FOUNDRY_BASE_URL",
        pdfs=True,
        cloud="AnthropicFoundry",
    ),
}
_DEFAULT_MODELS = {"anthropic": DEFAULT_CLAUDE} | dict.fromkeys(("openai", *OPENAI_WIRES), DEFAULT_OPENAI)


@dataclass(frozen=True)
class ModelName:
    """What `-m` says, parsed. The spec knows whether there is such a provider."""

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
        return cls(backend, name or _DEFAULT_MODELS.get(backend, ""))

    @property
    def vendor(self) -> str:
        """The provider whose key and address apply, or `local`."""
        if self.backend in OPENAI_WIRES:
            return "openai"
        return self.backend

    def __str__(self) -> str:
        return f"{self.backend}:{self.name}" if self.name else self.backend
