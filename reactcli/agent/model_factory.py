"""Builds the stack of providers for a model. Nothing is imported, loaded or sent until the first request."""

from dataclasses import dataclass, replace
from importlib import import_module

from reactcli.agent.usage_recording import UsageRecordingProvider
from reactcli.agent.window_factory import build_context_window, is_ollama_cloud
from reactcli.core.errors import MissingKeyError, UsageError, Warn
from reactcli.core.messages import Json
from reactcli.core.price_list import OLLAMA_CLOUD_TIER
from reactcli.core.prices import Pricing, Rates, find_service_tier
from reactcli.guard.secrets import Mask
from reactcli.history import ledger
from reactcli.loop.config import Model, ModelCapabilities
from reactcli.models.base import Provider
from reactcli.models.catalog import ModelName
from reactcli.models.context_window import ContextWindow
from reactcli.models.cost_limit import CostLimitedProvider
from reactcli.models.native import NativeProtocol
from reactcli.models.providers.base import WireProvider
from reactcli.models.retry import RetryingProvider
from reactcli.models.scripted import SCRIPTED_MODEL_NAME, ScriptedModel
from reactcli.models.transport.endpoint import DEFAULT_IDLE_TIMEOUT, Endpoint
from reactcli.spec.context import AgentContext
from reactcli.spec.credentials import Credentials, check_model_choice, describe_unused_keys, find_credentials
from reactcli.spec.model_config import ModelConfig
from reactcli.spec.spec import AgentSpec, is_same_vendor

# These options work with any provider, because each provider translates them to its own names.
_PORTABLE_OPTIONS = ("effort", "temperature", "max_output_tokens", "idle_timeout")
_DOWNLOAD_QUESTION = (
    "No API key is set. Download the embedded model instead (1.9 GB, once; needs 3 GB of memory)?"
)
_EMBEDDED_WINDOW = 8192
_SELF_HOSTED_IDLE_TIMEOUT = 900.0  # a model on a CPU may read a long prompt for many minutes
# The module and class of each wire format. A run imports only the one that it uses.
_WIRES = {
    "anthropic": ("anthropic_messages", "AnthropicProvider"),
    "openai-chat": ("openai_chat", "OpenAIChatProvider"),
    "openai-responses": ("openai_responses", "OpenAIResponsesProvider"),
}


@dataclass(frozen=True)
class ModelConnection:
    """A model that is ready for requests, with the source of its name and credentials."""

    model: Model
    name: ModelName
    reason: str  # why this model was chosen
    credentials: Credentials | None  # None for the embedded model and a scripted one
    wire: WireProvider | None  # likewise


class ModelConnector:
    """Connects an agent and its sub-agents to their models. Agents with the same model config share one."""

    def __init__(self, context: AgentContext) -> None:
        self._context = context
        self._models: dict[str, tuple[Model, WireProvider | None]] = {}
        # Every row of a batch connects with the same spec, so the last connection is cached.
        self._last_connection: tuple[AgentSpec, ModelConnection] | None = None

    def with_default_model(self, spec: AgentSpec) -> AgentSpec:
        """Return the spec, with the embedded model filled in if it names no model.

        Raises UsageError unless the embedded model is already downloaded or the user agrees to download it.
        """
        check_model_choice(spec, self._context.environment)
        if spec.model:
            return spec
        from reactcli.models.embedded import weights

        hint = describe_unused_keys(spec, self._context.environment)
        if weights.is_engine_installed() and weights.find_on_disk(""):
            reason = "the default with no key, as it is downloaded"
            if hint:
                self._context.warn(f"Using the embedded model. {hint}")
        elif hint:
            raise UsageError(hint)
        elif weights.is_engine_installed() and self._context.confirm(_DOWNLOAD_QUESTION):
            reason = "the default with no key"
        else:
            raise MissingKeyError(
                "No model is set up. Run `reactcli login`, or set ANTHROPIC_API_KEY or OPENAI_API_KEY "
                f"(looked in {', '.join(self._context.environment.sources)}),\n"
                "or name a server with -m ollama:NAME, or download the embedded model with -m local."
            )
        return spec.model_copy(update={"model": "local", "model_source": reason})

    def connect(self, spec: AgentSpec) -> ModelConnection:
        cached = self._last_connection  # Read once, because another thread may replace it.
        if cached is not None and cached[0] is spec:
            return cached[1]
        connection = self._build_connection(spec)
        self._last_connection = (spec, connection)
        return connection

    def _build_connection(self, spec: AgentSpec) -> ModelConnection:
        environment = self._context.environment
        warn = self._context.warn
        name = spec.model_name
        if spec.scripted_model:
            model = _build_scripted_model(spec.scripted_model, environment.mask)
            return ModelConnection(model, name, spec.model_source, None, None)
        credentials = None if name.vendor == "local" else find_credentials(name, spec, environment)
        config = _find_model_config(spec, name)
        pricing = _build_pricing(spec, credentials)
        remote_config = (credentials, spec.retries, pricing) if credentials else None
        cache_key = repr((name, remote_config, spec.protocol, spec.options, config.context))
        if cache_key not in self._models:
            options = _validate_options(_drop_foreign_options(spec, warn), credentials, warn)
            if credentials:
                wire = build_wire_provider(name, credentials, options, environment.mask)
                window = build_context_window(name, config, credentials, wire, self._context)
                self._models[cache_key] = (_build_remote_model(spec, wire, pricing, window), wire)
            else:
                self._models[cache_key] = (_build_embedded_model(spec, config, options, warn), None)
        shared_model, shared_wire = self._models[cache_key]
        capabilities = _build_capabilities(name, config, credentials)
        model = replace(
            shared_model,
            provider=UsageRecordingProvider(shared_model.provider, pricing, spec.name, warn),
            raw_provider=UsageRecordingProvider(shared_model.raw_provider, pricing, spec.name, warn),
            mask=environment.mask,
            pricing=pricing,
            capabilities=capabilities,
        )
        return ModelConnection(model, name, spec.model_source, credentials, shared_wire)

    def close(self) -> None:
        for model, _ in self._models.values():
            model.close()
        ledger.close()


def _build_pricing(spec: AgentSpec, credentials: Credentials | None) -> Pricing:
    """Return the model's pricing, from the agent file if it sets a price, or else from the price list."""
    name = spec.model_name
    if price := _find_model_config(spec, name).price:
        defaults = {"cache_read": price.input, "cache_write": price.input}
        rates = defaults | price.model_dump(exclude_none=True)
        return Pricing(str(name), Rates(**rates))
    cache = spec.options.get("cache_control")
    service_tier = find_service_tier(spec.options)
    if credentials and is_ollama_cloud(name, credentials):
        service_tier = OLLAMA_CLOUD_TIER
    return Pricing(
        str(name),
        caches_for_an_hour=isinstance(cache, dict) and cache.get("ttl") == "1h",
        service_tier=service_tier,
    )


def _find_model_config(spec: AgentSpec, name: ModelName) -> ModelConfig:
    """Return the agent file's `models` entry under any spelling of the name, or an empty config."""
    for spelling in (spec.model, str(name), f"{name.vendor}:{name.name}", name.name):
        if spelling and spelling in spec.models:
            return spec.models[spelling]
    return ModelConfig.model_construct()


def _build_capabilities(
    name: ModelName, config: ModelConfig, credentials: Credentials | None
) -> ModelCapabilities:
    capabilities = ModelCapabilities()
    if config.context_tokens:  # this may allow more text than the default does
        capabilities.max_text_bytes = ModelCapabilities.max_text_bytes_for(config.context_tokens)
    if not credentials:
        return capabilities
    vendor = credentials.vendor
    capabilities.images = vendor.accepts_images(name.name) if config.images is None else config.images
    if config.pdfs is None:
        # A model without vision is sent the text of a PDF instead.
        capabilities.pdfs = vendor.pdfs and capabilities.images
    else:
        capabilities.pdfs = config.pdfs
    return capabilities


def _build_remote_model(
    spec: AgentSpec, wire: WireProvider, pricing: Pricing, window: ContextWindow
) -> Model:
    plain = RetryingProvider(CostLimitedProvider(wire, pricing), spec.retries)
    provider: Provider
    if spec.protocol == "text":
        from reactcli.models.text.protocol import TextProtocol

        provider = TextProtocol(plain)
    else:
        provider = NativeProtocol(plain, spec.protocol == "auto")
    pool = wire.transport.client_pool
    return Model(str(spec.model_name), provider, plain, load=pool.load, close=pool.close, window=window)


def build_wire_provider(name: ModelName, credentials: Credentials, options: Json, mask: Mask) -> WireProvider:
    """Return the provider for the model's wire format, without retries, metering or a tool protocol."""
    options = dict(options)
    is_self_hosted = name.vendor in ("ollama", "lmstudio")
    idle_timeout = options.pop(
        "idle_timeout", _SELF_HOSTED_IDLE_TIMEOUT if is_self_hosted else DEFAULT_IDLE_TIMEOUT
    )
    endpoint = Endpoint(
        name.name,
        credentials.url.value,
        credentials.api_key.value if credentials.api_key else None,
        options,
        mask,
        vendor=name.vendor,
        headers=credentials.headers,
        cloud=credentials.vendor.cloud,
        cloud_arguments=credentials.cloud_arguments,
        idle_timeout=idle_timeout,
    )
    module, class_name = _WIRES[credentials.wire]
    provider_class: type[WireProvider] = getattr(
        import_module(f"reactcli.models.providers.{module}"), class_name
    )
    return provider_class(endpoint)


def _build_embedded_model(spec: AgentSpec, config: ModelConfig, options: Json, warn: Warn) -> Model:
    from reactcli.models.embedded.provider import EmbeddedProvider
    from reactcli.models.text.guided import GuidedProtocol

    name = spec.model_name
    tokens = config.context_tokens or _EMBEDDED_WINDOW
    options = {option: value for option, value in options.items() if option != "idle_timeout"}
    engine = EmbeddedProvider(name.name, tokens, options, warn)
    provider: Provider = GuidedProtocol(engine, tokens)
    if spec.protocol == "native":
        provider = NativeProtocol(engine, may_fall_back=False)
    window = ContextWindow(configured=tokens)
    return Model(str(name), provider, engine, engine.load, engine.close, window, is_embedded=True)


def _build_scripted_model(script: ScriptedModel, mask: Mask) -> Model:
    return Model(
        SCRIPTED_MODEL_NAME,
        script,
        script,
        load=lambda: None,
        close=lambda: None,
        mask=mask,
        pricing=Pricing(SCRIPTED_MODEL_NAME, Rates(0, 0, 0, 0)),
        capabilities=ModelCapabilities(images=True, pdfs=True),
    )


def _drop_foreign_options(spec: AgentSpec, warn: Warn) -> Json:
    """Return the spec's options, without any that the agent file set for another provider's model."""
    file_config = spec.file.config
    foreign = [
        option
        for option, value in file_config.options.items()
        if option not in _PORTABLE_OPTIONS and spec.options.get(option) == value
    ]
    if not foreign or not file_config.model or is_same_vendor(file_config.model, spec.model or ""):
        return spec.options
    warn(f"Left out the options that are for {file_config.model}: {', '.join(foreign)}.")
    return {option: value for option, value in spec.options.items() if option not in foreign}


def _validate_options(options: Json, credentials: Credentials | None, warn: Warn) -> Json:
    """Check the types of the options, and return them without the sampling options if the model is Claude."""
    max_output_tokens = options.get("max_output_tokens", 1)
    if type(max_output_tokens) is not int or max_output_tokens < 1:
        raise UsageError(f"max_output_tokens must be a whole number above 0, not {max_output_tokens!r}.")
    max_tokens = options.get("max_tokens")
    if not isinstance(max_tokens, int | float | None):
        raise UsageError(f"max_tokens must be a number, not {max_tokens!r}.")
    idle_timeout = options.get("idle_timeout", 1)
    if type(idle_timeout) not in (int, float) or not 0 < idle_timeout <= 86_400:
        raise UsageError(f"idle_timeout must be between 0 and 86,400 seconds, not {idle_timeout!r}.")
    if type(options.get("temperature", 0)) not in (int, float):
        raise UsageError(f"temperature must be a number, not {options['temperature']!r}.")
    sampling = [option for option in ("temperature", "top_p", "top_k") if option in options]
    if not (sampling and credentials and credentials.wire == "anthropic"):
        return options
    warn(f"Claude takes no {' or '.join(sampling)}, so it is left out. Try -o effort=low.")
    return {option: value for option, value in options.items() if option not in sampling}
