"""Chooses the model, finds its address and key, and puts its provider together."""

import re
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from reactcli.core.errors import UsageError, Warn, suggest
from reactcli.core.messages import Json, Usage
from reactcli.loop.run import Model
from reactcli.models import prices
from reactcli.models.base import Provider
from reactcli.models.catalog import DEFAULT_CLAUDE, DEFAULT_OPENAI, ModelSpec
from reactcli.models.chat import ChatCompletions
from reactcli.models.claude import Claude
from reactcli.models.native import NativeProtocol
from reactcli.models.responses import Responses
from reactcli.models.retry import Retrying
from reactcli.models.text.protocol import TextProtocol
from reactcli.models.wire import Endpoint
from reactcli.spec.settings import Setting, Settings
from reactcli.spec.toolsfile import ToolsFile

PROTOCOLS = ("auto", "native", "text")


@dataclass(frozen=True)
class _Vendor:
    url: str
    url_variable: str
    key_variable: str | None


_VENDORS = {
    "anthropic": _Vendor("https://api.anthropic.com", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
    "openai": _Vendor("https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY"),
    "ollama": _Vendor("http://127.0.0.1:11434/v1", "OLLAMA_HOST", None),
}


class NoModelError(UsageError):
    def __init__(self, settings: Settings) -> None:
        super().__init__(
            "No model is set up. Set ANTHROPIC_API_KEY or OPENAI_API_KEY "
            f"(looked in {', '.join(settings.places)}),\n"
            "or name a server with -m ollama:NAME, or download the embedded model with -m local."
        )


def choose_model(settings: Settings, file: ToolsFile) -> Setting:
    """The model when no flag names one, and why."""
    variable = settings.find("REACTCLI_MODEL")
    if "model" in file.data and (not variable or variable.source == str(settings.user_file)):
        return Setting(file.data["model"], str(file.path))
    if variable:
        if variable.value.startswith("local:") and settings.is_untrusted(variable):
            raise UsageError(
                f"{variable.source} would load {variable.value}. To allow that, run `reactcli trust`."
            )
        return Setting(variable.value, f"REACTCLI_MODEL in {variable.source}")
    for name, model in (("ANTHROPIC_API_KEY", DEFAULT_CLAUDE), ("OPENAI_API_KEY", DEFAULT_OPENAI)):
        if settings.get(name):
            return Setting(model, f"the default for {name}")
    from reactcli.models.embedded.weights import is_downloaded

    if is_downloaded():
        return Setting("local", "the default with no key, as it is downloaded")
    raise NoModelError(settings)


@dataclass(frozen=True)
class Access:
    url: Setting
    key: Setting | None
    is_own_choice: bool  # neither the default nor from an untrusted file, so a conversation may keep it


def find_access(spec: ModelSpec, base_url: str | None, settings: Settings) -> Access:
    vendor = _VENDORS[spec.vendor]
    key = settings.find(vendor.key_variable) if vendor.key_variable else None
    url = Setting(base_url, "--base-url") if base_url else settings.find(vendor.url_variable)
    is_untrusted = url is not None and settings.is_untrusted(url)
    if url and key and is_untrusted and key.source != url.source:
        raise UsageError(
            f"{url.source} would send the {vendor.key_variable} from {key.source} to {url.value}.\n"
            "If that is what you want, run `reactcli trust`."
        )
    if key and not re.fullmatch(r"[!-~]+", key.value):
        raise UsageError(
            f"{vendor.key_variable} in {key.source} holds a space or a character that no key has."
        )
    address = Setting(_checked_url(url, spec), url.source) if url else Setting(vendor.url, "the default")
    if vendor.key_variable and not key and address.value == vendor.url:
        raise UsageError(f"{spec} needs {vendor.key_variable}. Looked in {', '.join(settings.places)}.")
    return Access(address, key, url is not None and not is_untrusted)


def _checked_url(url: Setting, spec: ModelSpec) -> str:
    text = url.value.strip().rstrip("/")
    try:
        if spec.vendor == "ollama":  # OLLAMA_HOST is often a bare host
            if "://" not in text:
                text = f"http://{text}" if urlsplit(f"//{text}").port else f"http://{text}:11434"
            text = f"{text.removesuffix('/v1')}/v1"
        parts = urlsplit(text)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and text.isprintable():
            return text.removesuffix("/v1") if spec.vendor == "anthropic" else text
    except ValueError:
        pass
    raise UsageError(f"The base URL {url.value!r} from {url.source} is not an http:// or https:// address.")


@dataclass(frozen=True)
class ModelChoice:
    """What the user asked for. Settings decide what is left open."""

    model: str | None = None
    base_url: str | None = None
    protocol: str = "auto"
    options: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Connection:
    """A model that is ready to ask, and where each part of it came from."""

    model: Model
    spec: ModelSpec
    reason: str
    access: Access | None  # None for the embedded engine
    price: Json | None

    def cost(self, usage: Usage) -> float | None:
        return prices.cost(usage, self.spec, self.price)


def connect(choice: ModelChoice, settings: Settings, file: ToolsFile, say: Warn) -> Connection:
    """Nothing is imported, loaded or sent until the first request."""
    if choice.protocol not in PROTOCOLS:
        raise UsageError(f"Unknown protocol {choice.protocol!r}. {suggest(choice.protocol, PROTOCOLS)}")
    chosen = Setting(choice.model, "--model") if choice.model else choose_model(settings, file)
    spec = ModelSpec.parse(chosen.value)
    described: dict[str, Json] = file.data.get("models", {})
    names = (chosen.value, str(spec), f"{spec.vendor}:{spec.name}", spec.name)
    facts = next((described[name] for name in names if name in described), {})
    options = _checked_options(choice.options, spec, say)
    access = None if spec.vendor == "local" else find_access(spec, choice.base_url, settings)
    model = (
        _served(spec, access, choice.protocol, options, settings)
        if access
        else _embedded(spec, choice.protocol, options, say)
    )
    window = int(facts["context"]) if "context" in facts else _known_window(spec, settings)
    return Connection(
        replace(model, window=window, mask=settings.mask), spec, chosen.source, access, facts.get("price")
    )


def _served(spec: ModelSpec, access: Access, protocol: str, options: Json, settings: Settings) -> Model:
    endpoint = Endpoint(
        spec.name, access.url.value, access.key.value if access.key else None, options, settings.mask
    )
    is_at_openai = spec.backend == "openai" and endpoint.host == "api.openai.com"
    openai_format = Responses if is_at_openai or spec.backend == "openai-responses" else ChatCompletions
    wire = Claude(endpoint) if spec.vendor == "anthropic" else openai_format(endpoint)
    plain = Retrying(wire)
    provider: Provider = (
        TextProtocol(plain) if protocol == "text" else NativeProtocol(plain, protocol == "auto")
    )
    return Model(str(spec), provider, plain, load=wire.lines.load)


def _embedded(spec: ModelSpec, protocol: str, options: Json, say: Warn) -> Model:
    from reactcli.models.embedded.engine import Engine
    from reactcli.models.text.guided import GuidedProtocol

    if protocol == "native":
        raise UsageError("The embedded model has no native tool use. Leave out --protocol.")
    engine = Engine(spec.name, options, say)
    return Model(str(spec), GuidedProtocol(engine), engine, load=engine.load)


def _known_window(spec: ModelSpec, settings: Settings) -> int | None:
    """Hosted APIs say when a request is too long. Ollama drops what does not fit, and says nothing."""
    if spec.vendor == "ollama":
        configured = settings.get("OLLAMA_CONTEXT_LENGTH") or ""
        return int(configured) if configured.isdecimal() else 4096
    return 8192 if spec.vendor == "local" else None


def _checked_options(options: Json, spec: ModelSpec, say: Warn) -> Json:
    limit = options.get("max_output_tokens", 1)
    if type(limit) is not int or limit < 1:
        raise UsageError(f"max_output_tokens must be a whole number above 0, not {limit!r}.")
    if type(options.get("temperature", 0)) not in (int, float):
        raise UsageError(f"temperature must be a number, not {options['temperature']!r}.")
    gone = [
        name for name in ("temperature", "top_p", "top_k") if name in options and spec.vendor == "anthropic"
    ]
    if gone:
        say(f"Claude takes no {' or '.join(gone)}, so it is left out. Try -o effort=low.")
    return {name: value for name, value in options.items() if name not in gone}
