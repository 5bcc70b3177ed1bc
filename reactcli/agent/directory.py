"""Which providers are set up, and which models one of them has."""

from dataclasses import dataclass

from reactcli.agent.connection import wire_for
from reactcli.core.deadline import Deadline
from reactcli.core.errors import UsageError, suggest
from reactcli.models.catalog import ModelName
from reactcli.spec.access import find_access
from reactcli.spec.settings import Settings
from reactcli.spec.spec import AgentSpec

# A cloud signs in without a key of ours. These show that somebody means to use it.
_CLOUD_SIGNS = {
    "bedrock": "AWS_REGION",
    "vertex": "ANTHROPIC_VERTEX_PROJECT_ID",
    "foundry": "ANTHROPIC_FOUNDRY_RESOURCE",
}


@dataclass(frozen=True)
class ProviderListing:
    name: str
    wire: str | None = None
    base_url: str | None = None
    key: str | None = None  # where it comes from
    error: str | None = None

    def __str__(self) -> str:
        return self.error or f"{self.base_url} ({self.wire}), with {self.key or 'no key'}"


def list_providers(spec: AgentSpec, settings: Settings) -> list[ProviderListing]:
    """Those that can be used, and those that the user has begun to set up. No server is asked."""
    listings = []
    for name, vendor in spec.vendors.items():
        variables = filter(None, [vendor.key_variable, vendor.url_variable, _CLOUD_SIGNS.get(name)])
        is_begun = vendor.is_from_table or any(map(settings.get, variables))
        if vendor.cloud and not is_begun:
            continue
        try:
            access = find_access(ModelName(name, ""), _bare(spec), settings)
        except UsageError as error:
            if is_begun:
                listings.append(ProviderListing(name, error=settings.mask(str(error))))
        else:
            key = f"{access.key.name} from {access.key.source}" if access.key else None
            listings.append(ProviderListing(name, access.wire, access.shown_url, key))
    return listings


def list_models(provider: str, spec: AgentSpec, settings: Settings, seconds: float = 30) -> list[str]:
    """As the provider's server lists them, each written as `-m` takes it."""
    name = ModelName(provider.removesuffix(":"), "")
    if name.vendor == "local":
        raise UsageError("local runs any GGUF model, from a path or the Hugging Face hub.")
    if name.vendor not in spec.vendors:
        raise UsageError(f"There is no provider {provider!r}. {suggest(provider, spec.vendors)}")
    if spec.vendors[name.vendor].cloud:
        raise UsageError(f"{name} has no list of models to ask for. Its console shows their ids.")
    if not spec.model or ModelName.parse(spec.model).vendor != name.vendor:
        spec = _bare(spec)
    wire = wire_for(name, find_access(name, spec, settings), {}, settings.mask)
    try:
        return [f"{name}:{model}" for model in sorted(wire.model_names(Deadline(seconds)))]
    finally:
        wire.lines.close()


def _bare(spec: AgentSpec) -> AgentSpec:
    """Without the address and key that were given for its own model."""
    return spec.model_copy(update={"base_url": None, "api_key": None})
