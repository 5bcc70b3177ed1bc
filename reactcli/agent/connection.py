"""Puts a model's stack of providers together. Nothing is imported, loaded or sent until the first request."""

from dataclasses import dataclass, replace

from reactcli.core.errors import UsageError, Warn
from reactcli.core.messages import Json
from reactcli.core.prices import Pricing, Rates
from reactcli.guard.secrets import Mask
from reactcli.loop.role import Intake, Model
from reactcli.models.base import Provider
from reactcli.models.catalog import ModelName
from reactcli.models.chat import ChatCompletions
from reactcli.models.claude import Claude
from reactcli.models.endpoint import Endpoint
from reactcli.models.metering import Metered
from reactcli.models.native import NativeProtocol
from reactcli.models.responses import Responses
from reactcli.models.retry import Retrying
from reactcli.models.text.protocol import TextProtocol
from reactcli.models.wire import WireProvider
from reactcli.spec.access import Access, check_model_choice, find_access
from reactcli.spec.context import Context
from reactcli.spec.format import ModelFacts
from reactcli.spec.settings import Settings
from reactcli.spec.spec import AgentSpec, is_same_vendor

_MAPPED = ("effort", "temperature", "max_output_tokens")  # to each provider's own names
_OFFER = "No API key is set. Download the embedded model instead (1.9 GB, once; needs 3 GB of memory)?"
_EMBEDDED_WINDOW = 8192
_WIRES: dict[str, type[WireProvider]] = {
    "anthropic": Claude,
    "openai-chat": ChatCompletions,
    "openai-responses": Responses,
}


@dataclass(frozen=True)
class Connection:
    """A model that is ready to ask, and where each part of it came from."""

    model: Model
    name: ModelName
    reason: str
    access: Access | None  # None for the embedded engine


class Connector:
    """Connects an agent and its sub-agents. Those that use a model in the same way share it."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._models: dict[str, Model] = {}
        self._latest: tuple[AgentSpec, Connection] | None = None  # each row of a batch asks for the same

    def with_some_model(self, spec: AgentSpec) -> AgentSpec:
        """The spec with the embedded model, if it has no other and the user has that or wants it."""
        check_model_choice(spec, self._context.settings)
        if spec.model:
            return spec
        from reactcli.models.embedded import weights

        if weights.is_installed() and weights.on_disk(""):
            reason = "the default with no key, as it is downloaded"
        elif weights.is_installed() and self._context.confirm(_OFFER):
            reason = "the default with no key"
        else:
            raise UsageError(
                "No model is set up. Set ANTHROPIC_API_KEY or OPENAI_API_KEY "
                f"(looked in {', '.join(self._context.settings.places)}),\n"
                "or name a server with -m ollama:NAME, or download the embedded model with -m local."
            )
        return spec.model_copy(update={"model": "local", "model_source": reason})

    def connect(self, spec: AgentSpec) -> Connection:
        latest = self._latest
        if latest is None or latest[0] is not spec:
            latest = self._latest = spec, self._connect(spec)
        return latest[1]

    def _connect(self, spec: AgentSpec) -> Connection:
        settings, name = self._context.settings, spec.model_name
        access = None if name.vendor == "local" else find_access(name, spec, settings)
        facts = _facts(spec, name)
        window = int(facts.context) if facts.context else _known_window(name, access, settings)
        price = pricing(spec)
        way = repr((name, access and (access, spec.retries, price), spec.protocol, spec.options, window))
        if way not in self._models:
            options = _checked_options(_own_options(spec, self._context.warn), access, self._context.warn)
            if access:
                self._models[way] = _served(spec, access, price, options, settings)
            else:
                self._models[way] = _embedded(name, spec.protocol, window, options, self._context.warn)
        intake = _intake(facts, access, window)
        model = replace(self._models[way], window=window, mask=settings.mask, pricing=price, intake=intake)
        return Connection(model, name, spec.model_source, access)

    def close(self) -> None:
        for model in self._models.values():
            model.close()


def pricing(spec: AgentSpec) -> Pricing:
    name = spec.model_name
    if price := _facts(spec, name).price:
        given = price.model_dump(exclude_none=True)
        return Pricing(str(name), Rates(**{"cache_read": price.input, "cache_write": price.input} | given))
    cache = spec.options.get("cache_control")
    return Pricing(str(name), caches_for_an_hour=isinstance(cache, dict) and cache.get("ttl") == "1h")


def _facts(spec: AgentSpec, name: ModelName) -> ModelFacts:
    for spelling in (spec.model, str(name), f"{name.vendor}:{name.name}", name.name):
        if spelling and spelling in spec.models:
            return spec.models[spelling]
    return ModelFacts.model_construct()


def _intake(facts: ModelFacts, access: Access | None, window: int | None) -> Intake:
    intake = Intake(room=Intake.room_in(window)) if window else Intake()
    if access:
        intake.images = access.vendor.images if facts.images is None else facts.images
        # A model that cannot see is given a PDF's text.
        intake.pdfs = access.vendor.pdfs and intake.images if facts.pdfs is None else facts.pdfs
    return intake


def _served(spec: AgentSpec, access: Access, price: Pricing, options: Json, settings: Settings) -> Model:
    name, protocol = spec.model_name, spec.protocol
    wire = wire_for(name, access, options, settings.mask)
    plain = Retrying(Metered(wire, price), spec.retries)
    provider = TextProtocol(plain) if protocol == "text" else NativeProtocol(plain, protocol == "auto")
    return Model(str(name), provider, plain, load=wire.lines.load, close=wire.lines.close)


def wire_for(name: ModelName, access: Access, options: Json, mask: Mask) -> WireProvider:
    endpoint = Endpoint(
        name.name,
        access.url.value,
        access.key.value if access.key else None,
        options,
        mask,
        vendor=name.vendor,
        headers=access.headers,
        cloud=access.vendor.cloud,
        cloud_arguments=access.cloud_arguments,
    )
    return _WIRES[access.wire](endpoint)


def _embedded(name: ModelName, protocol: str, window: int | None, options: Json, say: Warn) -> Model:
    from reactcli.models.embedded.engine import Engine
    from reactcli.models.text.guided import GuidedProtocol

    window = window or _EMBEDDED_WINDOW
    engine = Engine(name.name, window, options, say)
    provider: Provider = GuidedProtocol(engine, window)
    if protocol == "native":
        provider = NativeProtocol(engine, may_fall_back=False)
    return Model(str(name), provider, engine, load=engine.load, close=engine.close)


def _known_window(name: ModelName, access: Access | None, settings: Settings) -> int | None:
    """Hosted APIs say when a request is too long. Ollama drops what does not fit, and says nothing."""
    if name.vendor == "ollama" and access:
        if name.name.endswith("cloud") or "//ollama.com/" in access.shown_url:  # which gives a model its all
            return None
        configured = settings.get("OLLAMA_CONTEXT_LENGTH") or ""
        return int(configured) if configured.isdecimal() else 4096
    if name.vendor == "local":
        return _EMBEDDED_WINDOW
    return None


def _own_options(spec: AgentSpec, say: Warn) -> Json:
    """The options, without those that the file wrote for a model of another provider."""
    filed = spec.file.keys
    foreign = [
        key for key, value in filed.options.items() if key not in _MAPPED and spec.options.get(key) == value
    ]
    if not (foreign and filed.model) or is_same_vendor(filed.model, spec.model or ""):
        return spec.options
    say(f"Left out the options that are for {filed.model}: {', '.join(foreign)}.")
    return {key: value for key, value in spec.options.items() if key not in foreign}


def _checked_options(options: Json, access: Access | None, say: Warn) -> Json:
    limit = options.get("max_output_tokens", 1)
    if type(limit) is not int or limit < 1:
        raise UsageError(f"max_output_tokens must be a whole number above 0, not {limit!r}.")
    if not isinstance(limit := options.get("max_tokens"), int | float | None):
        raise UsageError(f"max_tokens must be a number, not {limit!r}.")
    if type(options.get("temperature", 0)) not in (int, float):
        raise UsageError(f"temperature must be a number, not {options['temperature']!r}.")
    gone = [option for option in ("temperature", "top_p", "top_k") if option in options]
    if not (gone and access and access.wire == "anthropic"):
        return options
    say(f"Claude takes no {' or '.join(gone)}, so it is left out. Try -o effort=low.")
    return {option: value for option, value in options.items() if option not in gone}
