"""The built-in vendors, and the parsing of model names such as `ollama:qwen3`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from reactcli.core.errors import UsageError
from reactcli.guard.secrets import is_secret_variable_name

DEFAULT_CLAUDE = "claude-sonnet-5-6"
DEFAULT_OPENAI = "gpt-6-luna"

Wire = Literal["anthropic", "openai-chat", "openai-responses"]
# In a model name, these prefixes select the `openai` vendor and force one wire format.
OPENAI_WIRES = ("openai-chat", "openai-responses")
ENV_REFERENCE = re.compile(r"\$\{(\w+)\}")  # a reference to an environment variable, written ${NAME}


@dataclass(frozen=True)
class Vendor:
    """A service that hosts models. The command line and the `[providers]` tables call it a provider."""

    wire: Wire | None  # None chooses the wire format from the base URL
    url: str = ""  # the default base URL; empty if each account has its own
    key_variable: str | None = None  # the environment variable that holds the API key
    url_variable: str | None = None  # the environment variable that overrides the base URL
    needs_key: bool = True  # whether an API key is required at `url`, or at every URL if `url` is empty
    headers: Mapping[str, str] = field(default_factory=dict)
    image_models: str = ""  # a pattern for the models that accept images, if not all of them do
    pdfs: bool = False
    cloud: str = ""  # for a cloud platform, the name of its client class in the `anthropic` package
    is_from_table: bool = False  # whether a `[providers]` table added or changed this vendor
    example_model: str = ""  # for messages and live tests
    key_prefix: str = ""  # what its API keys start with, and no other vendor's do

    def accepts_images(self, model: str) -> bool:
        return bool(re.search(self.image_models, model))

    @property
    def secret_variables(self) -> list[str]:
        """The environment variables that hold the vendor's API key, or a secret used in its headers."""
        names = [self.key_variable] if self.key_variable else []
        for value in self.headers.values():
            names += [name for name in ENV_REFERENCE.findall(value) if is_secret_variable_name(name)]
        return names


# To add a built-in provider that speaks one of the wire formats, add an entry here.
VENDORS = {
    "anthropic": Vendor(
        "anthropic",
        "https://api.anthropic.com",
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_BASE_URL",
        pdfs=True,
        example_model=DEFAULT_CLAUDE,
        key_prefix="sk-ant-",
    ),
    "openai": Vendor(
        None,
        "https://api.openai.com/v1",
        "OPENAI_API_KEY",
        "OPENAI_BASE_URL",
        pdfs=True,
        example_model=DEFAULT_OPENAI,
        key_prefix="sk-proj-",
    ),
    "openrouter": Vendor(
        "openai-chat",
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        pdfs=True,
        example_model="anthropic/claude-sonnet-5.6",
        key_prefix="sk-or-",
    ),
    "gemini": Vendor(
        "openai-chat",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
        example_model="gemini-3.8-flash",
        key_prefix="AIza",
    ),
    "groq": Vendor(
        "openai-chat",
        "https://api.groq.com/openai/v1",
        "GROQ_API_KEY",
        example_model="qwen/qwen3.8-27b",
        key_prefix="gsk_",
    ),
    "deepseek": Vendor(
        "openai-chat",
        "https://api.deepseek.com",
        "DEEPSEEK_API_KEY",
        image_models="flash|vision",
        example_model="deepseek-flash",
    ),
    "mistral": Vendor(
        "openai-chat", "https://api.mistral.ai/v1", "MISTRAL_API_KEY", example_model="mistral-5-flash"
    ),
    "xai": Vendor(
        "openai-chat", "https://api.x.ai/v1", "XAI_API_KEY", example_model="grok-4.7", key_prefix="xai-"
    ),
    "together": Vendor(
        "openai-chat", "https://api.together.xyz/v1", "TOGETHER_API_KEY", example_model="moonshotai/Kimi-K3"
    ),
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
_DEFAULT_MODELS = {
    "anthropic": DEFAULT_CLAUDE,
    "openai": DEFAULT_OPENAI,
    "openai-chat": DEFAULT_OPENAI,
    "openai-responses": DEFAULT_OPENAI,
}


@dataclass(frozen=True)
class ModelName:
    """The parsed value of `-m`, written BACKEND:NAME. `AgentSpec` checks that the vendor exists.

    Saved eval runs hold a digest of this class's repr, so its name and its fields must not be renamed.
    """

    backend: str  # the name of a vendor, one of OPENAI_WIRES, or `local`
    name: str

    @classmethod
    def parse(cls, text: str) -> "ModelName":
        text = text.strip()
        if " --" in text:
            raise UsageError(f"{text!r} is more than a model's name. Give its flags apart from it.")
        if text.startswith("claude-"):
            return cls("anthropic", text)
        if text.startswith("gpt-"):
            return cls("openai", text)
        backend, _, name = text.partition(":")
        return cls(backend, name or _DEFAULT_MODELS.get(backend, ""))

    @property
    def vendor(self) -> str:
        """The name of the vendor whose API key and base URL apply, or `local` for the embedded model."""
        if self.backend in OPENAI_WIRES:
            return "openai"
        return self.backend

    def __str__(self) -> str:
        return f"{self.backend}:{self.name}" if self.name else self.backend
