"""Lists the providers that are set up, and the models of a provider."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain

from reactcli.agent.model_factory import build_wire_provider
from reactcli.core.deadline import Deadline
from reactcli.core.errors import LimitError, ReactError, UsageError, Warn, suggest
from reactcli.models.catalog import ModelName, Vendor
from reactcli.spec.credentials import find_credentials
from reactcli.spec.environment import Environment
from reactcli.spec.spec import AgentSpec

_PICKER_SECONDS = 5
_NOT_FOR_CHAT = (
    r"embed|rerank|moderation|whisper|transcribe|\btts\b|realtime|dall-e|gpt-image|imagen|\b(sora|veo)\b"
)
# Some providers can authenticate without an API key. These variables show that the user means to use one.
_OTHER_VARIABLES = {
    "anthropic": "ANTHROPIC_AUTH_TOKEN",
    "bedrock": "AWS_REGION",
    "vertex": "ANTHROPIC_VERTEX_PROJECT_ID",
    "foundry": "ANTHROPIC_FOUNDRY_RESOURCE",
}


@dataclass(frozen=True)
class ProviderListing:
    name: str
    wire: str | None = None
    base_url: str | None = None
    key: str | None = None  # the name and source of the API key, never its value
    error: str | None = None

    def __str__(self) -> str:
        return self.error or f"{self.base_url} ({self.wire}), with {self.key or 'no key'}"


def list_providers(spec: AgentSpec, environment: Environment) -> list[ProviderListing]:
    """Return the providers that are usable or partly configured, without contacting any server."""
    listings = []
    for name, vendor in spec.vendors.items():
        has_config = _is_configured(name, vendor, environment)
        if vendor.cloud and not has_config:
            continue
        try:
            credentials = find_credentials(ModelName(name, ""), _without_credentials(spec), environment)
        except UsageError as error:
            if has_config:
                listings.append(ProviderListing(name, error=environment.mask(str(error))))
        else:
            api_key = credentials.api_key
            key_source = f"{api_key.name} from {api_key.source}" if api_key else None
            listings.append(ProviderListing(name, credentials.wire, credentials.redacted_url, key_source))
    return listings


def list_models(provider: str, spec: AgentSpec, environment: Environment, seconds: float = 30) -> list[str]:
    """Ask the provider's server for its models, and return their names in the form that `-m` accepts."""
    name = ModelName(provider.removesuffix(":"), "")
    if name.vendor == "local":
        raise UsageError("local runs any GGUF model, from a path or the Hugging Face hub.")
    if name.vendor not in spec.vendors:
        raise UsageError(f"There is no provider {provider!r}. {suggest(provider, spec.vendors)}")
    if spec.vendors[name.vendor].cloud:
        raise UsageError(f"{name} has no list of models to ask for. Its console shows their ids.")
    if not spec.model or ModelName.parse(spec.model).vendor != name.vendor:
        spec = _without_credentials(spec)
    wire = build_wire_provider(name, find_credentials(name, spec, environment), {}, environment.mask)
    try:
        return [f"{name}:{model}" for model in sorted(wire.list_models(Deadline(seconds)))]
    finally:
        wire.transport.client_pool.close()


def list_reachable_models(spec: AgentSpec, environment: Environment, warn: Warn) -> list[str]:
    """Return the chat models of the current provider, and of every provider that the user has set up."""
    current = ModelName.parse(spec.model or "").vendor
    providers = [current] if current in spec.vendors else []
    for listing in list_providers(spec, environment):
        if not listing.error and _is_configured(listing.name, spec.vendors[listing.name], environment):
            providers.append(listing.name)

    def ask(provider: str) -> list[str]:
        if spec.vendors[provider].cloud:
            return []
        try:
            return list_models(provider, spec, environment, _PICKER_SECONDS)
        except LimitError:
            warn(f"{provider} did not list its models within {_PICKER_SECONDS} s.")
        except ReactError as error:
            warn(environment.mask(f"{provider} did not list its models. {error}"))
        return []

    with ThreadPoolExecutor(8) as executor:
        models = chain.from_iterable(executor.map(ask, dict.fromkeys(providers)))
    return [model for model in models if not re.search(_NOT_FOR_CHAT, model, re.IGNORECASE)]


def _is_configured(name: str, vendor: Vendor, environment: Environment) -> bool:
    variables = [vendor.key_variable, vendor.url_variable, _OTHER_VARIABLES.get(name)]
    return vendor.is_from_table or any(environment.get(variable) for variable in variables if variable)


def _without_credentials(spec: AgentSpec) -> AgentSpec:
    """Return the spec without its base URL and API key, which are only meant for the spec's own model."""
    return spec.model_copy(update={"base_url": None, "api_key": None})
