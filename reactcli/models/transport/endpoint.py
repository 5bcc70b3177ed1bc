"""The URL, credentials and options for one model, and the SDK client that is built from them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from reactcli.core.messages import Json
from reactcli.guard.secrets import Mask, no_mask

DEFAULT_IDLE_TIMEOUT = 300.0


@dataclass(frozen=True)
class Endpoint:
    model: str
    base_url: str
    api_key: str | None = field(default=None, repr=False)
    options: Json = field(default_factory=dict)
    mask: Mask = no_mask  # applied to the server's error messages, which may quote an API key
    vendor: str = "openai"
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    cloud: str = ""  # for a cloud platform, the SDK client class to use in place of the default
    cloud_arguments: Json = field(default_factory=dict, repr=False)  # for that class; includes credentials
    idle_timeout: float = DEFAULT_IDLE_TIMEOUT  # how many seconds a reply may make no progress

    @property
    def host(self) -> str:
        return urlsplit(self.base_url).netloc.rpartition("@")[2]

    @property
    def follows_redirects(self) -> bool:
        """Whether redirects are safe. One to another host drops Authorization but keeps all other headers."""
        return not (self.headers or self.cloud)

    def build_client(self, sdk: Any, default_class: str, http_client: Any) -> Any:
        # The query is passed separately, because the SDKs would append the request's path after it.
        url, _, query = self.base_url.partition("?")
        # Without a placeholder API key, the SDK would send one that it finds in the environment.
        arguments = self.cloud_arguments if self.cloud else {"api_key": self.api_key or "none"}
        client_class = getattr(sdk, self.cloud or default_class)
        sdk_vendor = default_class.lower()  # the module's own name may be an alias
        return client_class(
            base_url=url,
            default_query=dict(parse_qsl(query)),
            default_headers=self._override_environment_headers(sdk_vendor, sdk.omit) | dict(self.headers),
            max_retries=0,
            http_client=http_client,
            **arguments,
        )

    def _override_environment_headers(self, sdk_vendor: str, omit: object) -> Json:
        """Return headers that cancel the ones that the SDK adds from environment variables.

        Those headers are meant for the SDK's own vendor, and must not reach any other.
        """
        if self.vendor == sdk_vendor:
            return {}
        headers = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project"], omit)
        for line in os.environ.get(f"{sdk_vendor.upper()}_CUSTOM_HEADERS", "").split("\n"):
            name = line.partition(":")[0].strip()
            if name.lower() == "authorization" and not self.cloud:
                headers[name] = f"Bearer {self.api_key or 'none'}"
            elif name:
                headers[name] = omit
        return headers
