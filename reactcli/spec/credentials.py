"""Chooses the default model, and finds the base URL and API key to use for a model."""

import re
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from reactcli.core.errors import MissingKeyError, UsageError
from reactcli.core.files import get_user_directory
from reactcli.core.messages import Json
from reactcli.models.catalog import DEFAULT_CLAUDE, DEFAULT_OPENAI, OPENAI_WIRES, VENDORS, ModelName, Vendor
from reactcli.spec.agentfile import AgentFile
from reactcli.spec.clouds import DEFAULT_SOURCE, configure_cloud
from reactcli.spec.environment import Environment, Setting
from reactcli.spec.spec import AgentSpec, is_same_vendor

# The default model for each API key variable, in order of preference.
_DEFAULT_MODELS = {"ANTHROPIC_API_KEY": DEFAULT_CLAUDE, "OPENAI_API_KEY": DEFAULT_OPENAI}
_DEFAULT_MODEL_SOURCE_PREFIX = "the default for "
_AUTH_TOKEN_VARIABLE = "ANTHROPIC_AUTH_TOKEN"
_OPENAI_HOST = re.compile(r"(\w+\.)?api\.openai\.com")
_AZURE_HOST = re.compile(r".+\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)")


def choose_model(environment: Environment, file: AgentFile) -> Setting | None:
    """Return the model to use when no flag or keyword argument names one, or None if none is configured.

    The order is: REACTCLI_MODEL (exported or in a project's `.env`), the agent file, REACTCLI_MODEL in the
    user's own `.env`, and the default model for the first API key that is set.
    """
    variable = environment.find("REACTCLI_MODEL")
    if file.config.model and (not variable or variable.source == str(environment.user_file)):
        return Setting(file.config.model, str(file.find_origin("model")))
    if variable:
        return Setting(variable.value, f"REACTCLI_MODEL in {variable.source}")
    for name, model in (*_DEFAULT_MODELS.items(), (_AUTH_TOKEN_VARIABLE, DEFAULT_CLAUDE)):
        if environment.get(name):
            return Setting(model, _DEFAULT_MODEL_SOURCE_PREFIX + name)
    return None


def describe_unused_keys(spec: AgentSpec, environment: Environment) -> str:
    """Return how to use the API keys that are set but choose no default model, or "" if there are none."""
    lines = []
    for name, vendor in spec.vendors.items():
        if vendor.key_variable and environment.get(vendor.key_variable):
            lines.append(f"{vendor.key_variable} is set. {describe_model_choice(name, vendor)}")
    return "\n".join(lines)


def describe_model_choice(name: str, vendor: Vendor) -> str:
    model = f"{name}:{vendor.example_model or 'NAME'}"
    text = f"To use it, name a model, as in -m {model}, or set REACTCLI_MODEL={model}."
    return text if vendor.cloud else f"{text} `reactcli models {name}` lists the models."


def check_model_choice(spec: AgentSpec, environment: Environment) -> None:
    """Raise UsageError if the user may not have meant this model.

    Call this before an API key is sent or weights are downloaded.
    """
    is_guess = spec.model is None or spec.model_source.startswith(_DEFAULT_MODEL_SOURCE_PREFIX)
    if is_guess and spec.api_key:
        raise UsageError("Name the model that api_key is for, so that the key goes to no other provider.")
    if is_guess and spec.base_url and all(environment.get(name) for name in _DEFAULT_MODELS):
        raise UsageError(
            "Name the model that --base-url serves with -m: two providers' keys could be sent there."
        )
    if variable := _find_model_variable(spec, environment):
        if variable.value.startswith("local:") and environment.is_untrusted(variable):
            raise environment.build_trust_error(variable, f"would load {variable.value}")
        _reject_provider_switch(variable, spec, environment)


def _find_model_variable(spec: AgentSpec, environment: Environment) -> Setting | None:
    """Return REACTCLI_MODEL if the spec's model came from that variable, or else None."""
    variable = environment.find("REACTCLI_MODEL")
    if variable and spec.model_source == f"REACTCLI_MODEL in {variable.source}":
        return variable
    return None


def _reject_provider_switch(setting: Setting, spec: AgentSpec, environment: Environment) -> None:
    """Raise UsageError if a model or API key in an untrusted `.env` would change the user's provider."""
    if spec.model_source in ("--model", "the conversation's") or environment.may_override(setting):
        return
    is_user_file = spec.is_file_named or spec.file.project == get_user_directory("config")
    user_model = choose_model(environment.without_projects(), spec.file if is_user_file else AgentFile())
    if user_model and not is_same_vendor(spec.model, user_model.value):
        effect = f"sets {setting.name}, and would have {spec.model} used in place of your {user_model.value}"
        raise environment.build_trust_error(setting, effect)


def check_single_vendor(specs: list[AgentSpec]) -> None:
    """Raise UsageError if --base-url applies to several providers, since it would receive each one's key."""
    with_base_url = {spec.model_name.vendor: spec.vendor for spec in specs if spec.model and spec.base_url}
    vendors = {name: vendor for name, vendor in sorted(with_base_url.items()) if vendor}
    if len(vendors) > 1:
        url_settings = [
            vendor.url_variable or f"providers.{name}.base_url" for name, vendor in vendors.items()
        ]
        raise UsageError(
            f"--base-url is a single URL, but the models belong to {' and '.join(vendors)}. "
            f"An API key is only sent to its own provider: set {' and '.join(url_settings)} instead."
        )


@dataclass(frozen=True)
class Credentials:
    """The URL, API key and headers that a client needs to call a model's provider."""

    vendor: Vendor
    wire: str
    url: Setting
    api_key: Setting | None
    headers: dict[str, str]
    cloud_arguments: Json
    # True if the URL is neither the default nor from a [providers] table. Conversations store such a URL.
    is_custom_url: bool

    @property
    def redacted_url(self) -> str:
        """The URL without its user info and query string, which may contain an API key."""
        return re.sub(r"(?<=//)[^/]*@|\?.*", "", self.url.value)


def find_credentials(model: ModelName, spec: AgentSpec, environment: Environment) -> Credentials:
    """Return the credentials for a model. Raises UsageError if any are missing, invalid or untrusted."""
    vendor = spec.vendors[model.vendor]
    api_key = _find_api_key(model, vendor, spec, environment)
    url = _find_url(model, vendor, spec, environment)
    is_custom_url = url is not None and url.source not in (DEFAULT_SOURCE, _format_table_name(model))
    cloud_arguments: Json = {}
    if vendor.cloud:
        key_value = api_key.value if api_key else None
        url, cloud_arguments = configure_cloud(model.vendor, url, key_value, environment)
    if url is None:
        raise UsageError(f"{model} needs {vendor.url_variable}. Looked in {', '.join(environment.sources)}.")
    environment.require_trust(url)
    if api_key:
        environment.require_trust(api_key)
        if model.name:  # with no name, the provider is only being listed
            _reject_provider_switch(api_key, spec, environment)
    url = replace(url, value=_normalize_url(url, model, vendor))
    is_vendor_server = not is_custom_url or not vendor.url or url.value == vendor.url
    if vendor.needs_key and is_vendor_server and not api_key:
        raise MissingKeyError(
            f"{model} needs {vendor.key_variable}. Looked in {', '.join(environment.sources)}. "
            "`reactcli login` saves a key."
        )
    headers = _build_headers(model, vendor, environment)
    wire = _choose_wire(model, vendor, url.value)
    return Credentials(vendor, wire, url, api_key, headers, cloud_arguments, is_custom_url)


def _find_api_key(
    model: ModelName, vendor: Vendor, spec: AgentSpec, environment: Environment
) -> Setting | None:
    api_key = None
    if spec.api_key:
        api_key = Setting(spec.api_key.strip(), "api_key", vendor.key_variable or "key")
        environment.secrets.add_api_key(api_key.value)
    elif model.vendor == "anthropic" and vendor.key_variable == "ANTHROPIC_API_KEY":
        api_key = environment.find(vendor.key_variable) or environment.find(_AUTH_TOKEN_VARIABLE)
    elif vendor.key_variable:
        api_key = environment.find(vendor.key_variable)
    if api_key and not re.fullmatch(r"[!-~]+", api_key.value):
        raise UsageError(
            f"{api_key.name} in {api_key.source} contains a space or a character that no API key has."
        )
    return api_key


def _find_url(model: ModelName, vendor: Vendor, spec: AgentSpec, environment: Environment) -> Setting | None:
    if spec.base_url:
        return Setting(spec.base_url, "--base-url")
    if vendor.url_variable and (variable := environment.find(vendor.url_variable)):
        return variable
    if not vendor.url:
        return None
    if model.vendor in VENDORS and vendor.url == VENDORS[model.vendor].url:
        return Setting(vendor.url, DEFAULT_SOURCE)
    return Setting(vendor.url, _format_table_name(model))


def _format_table_name(model: ModelName) -> str:
    return f"[providers.{model.vendor}]"


def _build_headers(model: ModelName, vendor: Vendor, environment: Environment) -> dict[str, str]:
    headers = dict(vendor.headers)
    if model.vendor == "anthropic" and environment.get("ANTHROPIC_WORKSPACE_ID"):
        headers.setdefault("anthropic-workspace-id", "${ANTHROPIC_WORKSPACE_ID}")
    try:
        return environment.expand_headers(headers)
    except UsageError as error:
        raise UsageError(f"The headers for {model.vendor} cannot be sent. {error}") from None


def _choose_wire(model: ModelName, vendor: Vendor, url: str) -> str:
    """Return the name of the API format to use.

    OpenAI's current models accept tools only through the Responses API, which few other servers implement.
    """
    if model.backend in OPENAI_WIRES:
        return model.backend
    if vendor.wire:
        return vendor.wire
    host = urlsplit(url).hostname or ""
    is_gpt_on_azure = _AZURE_HOST.fullmatch(host) and "gpt-" in model.name and "/deployments/" not in url
    if _OPENAI_HOST.fullmatch(host) or is_gpt_on_azure:
        return "openai-responses"
    return "openai-chat"


def _normalize_url(url: Setting, model: ModelName, vendor: Vendor) -> str:
    """Return the base URL in the form that the vendor's client expects. Raises UsageError if invalid."""
    base, separator, query = url.value.strip().partition("?")
    base = base.rstrip("/")
    try:
        if model.vendor == "ollama":
            base = _complete_ollama_url(base)
        parts = urlsplit(base)
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if not (is_valid and (base + query).isprintable()):
        raise UsageError(
            f"The base URL {url.value!r} from {url.source} is not an http:// or https:// address."
        )
    if model.vendor == "azure" and "/openai/" not in parts.path:  # Azure's portal shows the URL with no path
        base = f"{base.removesuffix('/openai')}/openai/v1"
    if vendor.wire == "anthropic" and model.vendor != "vertex":  # the client adds /v1, except for Vertex
        base = base.removesuffix("/v1")
    return base + separator + query


def _complete_ollama_url(url: str) -> str:
    """Add the scheme, port and path where they are missing, since OLLAMA_HOST is often a bare host name."""
    if "://" not in url:
        port = "" if urlsplit(f"//{url}").port else ":11434"
        url = f"http://{url}{port}"
    return f"{url.removesuffix('/v1')}/v1"
