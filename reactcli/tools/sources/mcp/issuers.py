"""Keeps OAuth client credentials on the MCP server's origin when the user has not configured an issuer.

Otherwise the MCP server could direct the client's secret or signed assertion to any authorization server.
"""

import json

import httpx2
from mcp.client import oauth

from reactcli.core.errors import Warn


class SameOriginSteps(oauth.OAuthSteps):
    """Checks every OAuth step that leads to sending credentials, since the SDK repeats discovery."""

    def __init__(self, url: str, warn: Warn) -> None:
        self._url = url
        self._warn = warn

    def check(self, server: oauth.AuthorizationServerMetadata) -> None:
        """Raise OAuthError if the issuer or the token endpoint is on another origin."""
        for url in (server.issuer, server.token_endpoint):
            if self._is_other_origin(url):
                raise oauth.OAuthError(
                    f"it wants your client's credentials sent to another origin, {url:.200}. If you "
                    f"registered the client there, add to its oauth table: {_format_issuer_setting(server)}",
                    reason="needs_issuer",
                    retry_after=0,  # Otherwise the SDK repeats this error after the user adds the issuer.
                )

    async def discover(self, ctx: oauth.StepContext, /) -> oauth.Discovery:
        discovery = await super().discover(ctx)
        self.check(discovery.authorization_server)
        return discovery

    async def refresh(
        self, ctx: oauth.StepContext, tokens: oauth.Tokens, /, **params: str | None
    ) -> oauth.Tokens:
        self.check(tokens.authorization_server)
        return await super().refresh(ctx, tokens, **params)

    async def revoke(self, ctx: oauth.StepContext, tokens: oauth.Tokens, /) -> bool:
        server = tokens.authorization_server
        if server.revocation_endpoint and self._is_other_origin(server.revocation_endpoint):
            self._warn(
                f"The tokens are deleted but not revoked, since {server.revocation_endpoint:.200} is on "
                "another origin. To allow that in future, add to the oauth table: "
                f"{_format_issuer_setting(server)}"
            )
            return False
        return await super().revoke(ctx, tokens)

    def _is_other_origin(self, url: str) -> bool:
        return _parse_origin(url) != _parse_origin(self._url)


def _parse_origin(url: str) -> tuple[str, str, int | None]:
    parsed = httpx2.URL(url)
    return parsed.scheme, parsed.host, parsed.port


def _format_issuer_setting(server: oauth.AuthorizationServerMetadata) -> str:
    return f"issuer = {json.dumps(server.issuer)}"
