"""OAuth for one MCP server. The SDK implements the protocol. This stores tokens and prompts the user."""

import json
import os
import sys
import threading
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

import httpx2
from mcp.client import oauth
from mcp.client.auth.extensions.client_credentials import SignedJWTParameters

from reactcli.core.errors import UsageError, Warn
from reactcli.core.files import get_user_directory, hash_text, make_private_directory
from reactcli.guard.secrets import Secrets
from reactcli.spec.config import OAuthConfig
from reactcli.spec.context import LineReader
from reactcli.spec.environment import Environment
from reactcli.tools.event_loop import get_shared_loop, submit
from reactcli.tools.futures import wait_for_any, wait_for_result
from reactcli.tools.sources.mcp.connection import build_http_client
from reactcli.tools.sources.mcp.issuers import SameOriginSteps

_SECRET_FIELDS = ("access_token", "refresh_token", "id_token", "client_secret", "registration_access_token")
_PASTE_PROMPT = "If your browser is on another machine, paste the address at which it ends up: "


class OAuthManager:
    """Signs in to and out of one MCP server, and provides the auth for its HTTP client."""

    def __init__(
        self, name: str, url: str, config: OAuthConfig, environment: Environment, warn: Warn
    ) -> None:
        self._name = name
        self._url = url
        self._config = config
        self._secrets = environment.secrets
        self._client_id = environment.expand(config.client_id or "")
        self._client_secret = environment.expand(config.client_secret or "")
        self._private_key = environment.expand(config.private_key or "")
        for secret in (self._client_secret, self._private_key):
            environment.secrets.add_api_key(secret)
        self._base_settings = oauth.ServerSettings(skip_issuer_metadata_validation=not config.check_issuer)
        self._auth: oauth.UserAuth | None = None
        self._same_origin_steps: SameOriginSteps | None = None
        if (self._client_secret or self._private_key) and not config.issuer:
            self._same_origin_steps = SameOriginSteps(url, warn)

    @property
    def is_interactive(self) -> bool:
        """Whether signing in needs a person with a browser."""
        return self._config.grant != "client_credentials"

    async def get_auth(self) -> oauth.UserAuth:
        """Return the HTTP client's auth, which refreshes the token and sends it only to this server."""
        if self._auth is None:
            issuer = self._config.issuer
            server = None
            if self._client_id and not issuer:
                server = (await self._build_auth(self._base_settings).discover()).authorization_server
                issuer = server.issuer
            try:
                auth = self._build_auth(self._build_server_settings(issuer), self._same_origin_steps)
            except ValueError as error:
                raise UsageError(f"its oauth table cannot be used: {error}") from None
            # A stored token may be used until it expires, since using it sends no client credentials.
            if server and self._same_origin_steps and not await auth.get_tokens():
                self._same_origin_steps.check(server)
            self._auth = auth
        return self._auth

    def _build_auth(
        self, settings: oauth.ServerSettings, steps: oauth.OAuthSteps | None = None
    ) -> oauth.UserAuth:
        app = oauth.OAuthApp(
            "reactcli",
            store=_TokenStore(get_user_directory("data") / "oauth", self._secrets),
            client_metadata_url=self._config.metadata_url,
            server_settings={self._url: settings},
            http_client_factory=build_http_client,
            steps=steps,
        )
        account = self._client_id or None
        if not self.is_interactive:
            # Key the store by the credentials, so that a stored failure does not outlive a wrong secret.
            account = hash_text(f"{self._client_id} {self._client_secret} {self._private_key}")
        return app.auth(self._url, user_id="user", account=account)

    def _build_server_settings(self, issuer: str | None) -> oauth.ServerSettings:
        config = self._config
        client = None
        signer = None
        if self._private_key:
            signer = SignedJWTParameters(
                issuer=self._client_id,
                subject=self._client_id,
                signing_key=self._private_key,
                signing_algorithm=config.algorithm,
            ).create_assertion_provider()
        if self._client_id and issuer:
            client = oauth.RegisteredClient(
                issuer=issuer,
                client_id=self._client_id,
                client_secret=self._client_secret or None,
                assertion_provider=signer,
            )
        settings = replace(self._base_settings, client=client, issuer=issuer, scopes=config.scopes)
        if not self.is_interactive:
            return replace(settings, grant=oauth.client_credentials, scopes=config.scopes or [])
        has_fixed_redirect_uri = bool(config.redirect_uri or config.metadata_url)
        return replace(
            settings, redirect_uri=config.redirect_uri, allow_fixed_redirect_uri=has_fixed_redirect_uri
        )

    def build_scope_challenge(self, scopes: list[str]) -> oauth.Challenge | None:
        """Return a challenge that requests `scopes` on top of the usual ones, or None if there are none."""
        if not scopes:
            return None
        params = {"error": "insufficient_scope", "scope": " ".join(scopes)}
        return oauth.Challenge(server_url=self._url, params=params)

    def log_in_with_browser(self, ask: LineReader, challenge: oauth.Challenge | None) -> None:
        """Have the user sign in, with a browser on this machine or another. Raise OAuthError on failure."""
        start_url: Future[str] = Future()

        async def on_url(url: str) -> None:
            start_url.set_result(url)

        async def authorize() -> None:
            await oauth.authorize_in_browser(await self.get_auth(), challenge, open_url=on_url)

        flow = submit(authorize(), get_shared_loop())
        try:
            wait_for_any(flow, start_url)
            if not flow.done():
                self._prompt_user(ask, start_url.result(), flow)
            wait_for_result(flow)
        finally:
            flow.cancel()

    def _prompt_user(self, ask: LineReader, start_url: str, flow: Future[None]) -> None:
        """Show the sign-in page, and wait until the browser returns or the user pastes the redirect URL.

        `start_url` is on the SDK's local listener, which redirects to that page and receives the callback.
        """
        listener_url = httpx2.URL(start_url).join("/")
        with httpx2.Client(base_url=listener_url, trust_env=False, verify=False) as listener:
            page = listener.get(start_url).headers["location"]
            open_browser(page)
            state = _parse_query(page).get("state")
            prompt = f"Sign in to {self._name} at\n{page}\n{_PASTE_PROMPT}"
            while (pasted := ask(prompt, flow.done)) is not None:
                if _parse_query(pasted).get("state") == state:
                    listener.get(httpx2.URL(pasted).raw_path.decode())
                    return
                prompt = "That is not the address. It begins with http:// and holds code= and state=: "

    def log_out(self) -> bool:
        """Revoke and delete the tokens. Return False if there were none."""

        async def delete() -> bool:
            try:
                auth = await self.get_auth()
            except oauth.OAuthError:  # The server is gone, but its tokens must still be deleted.
                auth = self._build_auth(self._base_settings)
            had_tokens = await auth.get_tokens() is not None
            return await auth.delete_tokens() or had_tokens

        return wait_for_result(submit(delete(), get_shared_loop()))


def _parse_query(url: str) -> dict[str, list[str]]:
    try:
        return parse_qs(urlsplit(str(httpx2.URL(url))).query)
    except (ValueError, httpx2.InvalidURL):
        return {}


def open_browser(url: str) -> None:
    """Open a web page if there is a display. Otherwise a text browser would start on top of the prompt."""
    has_display = sys.platform == "darwin" or any(
        map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))
    )
    if has_display and url.startswith(("https://", "http://")):
        import webbrowser

        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


class _TokenStore(oauth.FileOAuthStore):
    """The SDK's token store, in a private file created on the first write. Its tokens are always masked."""

    def __init__(self, directory: Path, secrets: Secrets) -> None:
        super().__init__(directory, encryption_key=None)
        self._directory = directory
        self._secrets = secrets

    async def get(self, key: oauth.StoreKey) -> str | None:
        if not self._directory.exists():
            return None
        value = await super().get(key)
        self._register_secrets(value)
        return value

    async def compare_and_set(
        self, key: oauth.StoreKey, expected: str | None, value: str | None, ttl: int | None
    ) -> bool:
        make_private_directory(self._directory)
        self._register_secrets(value)
        return await super().compare_and_set(key, expected, value, ttl)

    def _register_secrets(self, value: str | None) -> None:
        """Register the secret fields of a stored JSON value, at any depth, for masking."""

        def register(fields: dict[str, Any]) -> None:
            for name in _SECRET_FIELDS:
                if isinstance(fields.get(name), str):
                    self._secrets.add_variable(name, fields[name])

        json.loads(value or "{}", object_hook=register)
