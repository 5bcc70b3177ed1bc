"""One model at one address, and the SDK client that reaches it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from reactcli.core.messages import Json
from reactcli.guard.secrets import Mask


@dataclass(frozen=True)
class Endpoint:
    model: str
    base_url: str
    key: str | None = field(default=None, repr=False)
    options: Json = field(default_factory=dict)
    mask: Mask = str  # for what the server says, which may quote a key
    vendor: str = "openai"
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    cloud: str = ""  # the client class, where it is not the package's usual one
    cloud_arguments: Json = field(default_factory=dict, repr=False)  # with the credentials

    @property
    def host(self) -> str:
        return urlsplit(self.base_url).netloc.rpartition("@")[2]

    @property
    def may_redirect(self) -> bool:
        """A redirect to another host loses the Authorization header, and keeps every other."""
        return not (self.headers or self.cloud)

    def client(self, sdk: Any, usual_class: str, http: Any) -> Any:
        address, _, query = self.base_url.partition("?")  # the SDKs would put the path after a query
        # With no key, the SDK would send one that it finds in the environment.
        arguments = self.cloud_arguments if self.cloud else {"api_key": self.key or "none"}
        return getattr(sdk, self.cloud or usual_class)(
            base_url=address,
            default_query=dict(parse_qsl(query)),
            default_headers=self._against_ambient(sdk) | dict(self.headers),
            max_retries=0,
            http_client=http,
            **arguments,
        )

    def _against_ambient(self, sdk: Any) -> Json:
        """An SDK adds headers from the environment. They are meant for its own maker alone."""
        if self.vendor == sdk.__name__:
            return {}
        headers = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project"], sdk.omit)
        for line in os.environ.get(f"{sdk.__name__.upper()}_CUSTOM_HEADERS", "").split("\n"):
            name = line.partition(":")[0].strip()
            if name.lower() == "authorization" and not self.cloud:
                headers[name] = f"Bearer {self.key or 'none'}"
            elif name:
                headers[name] = sdk.omit
        return headers
