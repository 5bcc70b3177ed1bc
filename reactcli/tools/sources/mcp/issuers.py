"""Keeps a client's secret or signature from an authorization server that only the MCP server vouches for."""

import json

import httpx2
from mcp.client import oauth

from reactcli.core.errors import Warn


class SameOriginSteps(oauth.OAuthSteps):
    """The SDK discovers anew for each sign-in, so every step that leads to sending credentials is checked."""

    def __init__(self, url: str, warn: Warn) -> None:
        self._url, self._warn = url, warn

    def check(self, server: oauth.AuthorizationServerMetadata) -> None:
        """Raises OAuthError."""
        for url in (server.issuer, server.token_endpoint):
            if self._is_foreign(url):
                raise oauth.OAuthError(
                    f"it wants your client's credentials sent to another origin, {url:.200}. If you "
                    f"registered the client there, add to its oauth table: {_issuer_line(server)}",
                    reason="needs_issuer",
                    retry_after=0,  # or the SDK would repeat this refusal after the line has been added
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
        if server.revocation_endpoint and self._is_foreign(server.revocation_endpoint):
            self._warn(
                f"The tokens are deleted but not revoked, since {server.revocation_endpoint:.200} is on "
                f"another origin. To allow that in future, add to the oauth table: {_issuer_line(server)}"
            )
            return False
        return await super().revoke(ctx, tokens)

    def _is_foreign(self, url: str) -> bool:
        return _origin(url) != _origin(self._url)


def _origin(url: str) -> tuple[str, str, int | None]:
    parsed = httpx2.URL(url)
    return parsed.scheme, parsed.host, parsed.port


def _issuer_line(server: oauth.AuthorizationServerMetadata) -> str:
    return f"issuer = {json.dumps(server.issuer)}"
