"""OAuth for one MCP server. The SDK speaks the protocol; this keeps its tokens and talks to the user."""

import json
import os
import sys
import threading
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

import httpx2
from mcp.client import oauth
from mcp.client.auth.extensions.client_credentials import SignedJWTParameters

from reactcli.core.errors import UsageError, Warn
from reactcli.core.files import digest, make_private_folder, user_folder
from reactcli.guard.secrets import Secrets
from reactcli.spec.context import Ask
from reactcli.spec.format import OAuthKeys
from reactcli.spec.settings import Settings
from reactcli.tools.background import shared_loop, submit
from reactcli.tools.sources.mcp.issuers import SameOriginSteps
from reactcli.tools.sources.mcp.link import http_client

_SECRET_FIELDS = ("access_token", "refresh_token", "id_token", "client_secret", "registration_access_token")
_PASTE = "If your browser is on another machine, paste the address at which it ends up: "


class SignIn:
    def __init__(self, name: str, url: str, keys: OAuthKeys, settings: Settings, warn: Warn) -> None:
        self._name, self._url, self._keys, self._secrets = name, url, keys, settings.secrets
        self._client_id = settings.expand(keys.client_id or "")
        self._secret = settings.expand(keys.client_secret or "")
        self._private_key = settings.expand(keys.private_key or "")
        for secret in (self._secret, self._private_key):
            settings.secrets.add_key(secret)
        self._plain_settings = oauth.ServerSettings(skip_issuer_metadata_validation=not keys.check_issuer)
        self._auth: oauth.UserAuth | None = None
        self._same_origin: SameOriginSteps | None = None
        if (self._secret or self._private_key) and not keys.issuer:
            self._same_origin = SameOriginSteps(url, warn)

    @property
    def needs_a_person(self) -> bool:
        return self._keys.grant != "client_credentials"

    async def auth(self) -> oauth.UserAuth:
        """For the HTTP client. It sends a token to this server's address alone, and refreshes it."""
        if self._auth is None:
            issuer, server = self._keys.issuer, None
            if self._client_id and not issuer:
                server = (await self._with(self._plain_settings).discover()).authorization_server
                issuer = server.issuer
            try:
                auth = self._with(self._settings(issuer), self._same_origin)
            except ValueError as error:
                raise UsageError(f"its oauth table cannot be used: {error}") from None
            # A stored token is used for as long as it lasts, since that sends no credentials.
            if server and self._same_origin and not await auth.get_tokens():
                self._same_origin.check(server)
            self._auth = auth
        return self._auth

    def _with(self, settings: oauth.ServerSettings, steps: oauth.OAuthSteps | None = None) -> oauth.UserAuth:
        app = oauth.OAuthApp(
            "reactcli",
            store=_Store(user_folder("data") / "oauth", self._secrets),
            client_metadata_url=self._keys.metadata_url,
            server_settings={self._url: settings},
            http_client_factory=http_client,
            steps=steps,
        )
        account = self._client_id or None
        if not self.needs_a_person:  # or a wrong secret's failure would be remembered against the right one
            account = digest(f"{self._client_id} {self._secret} {self._private_key}")
        return app.auth(self._url, user_id="user", account=account)

    def _settings(self, issuer: str | None) -> oauth.ServerSettings:
        keys, client, signer = self._keys, None, None
        if self._private_key:
            signer = SignedJWTParameters(
                issuer=self._client_id,
                subject=self._client_id,
                signing_key=self._private_key,
                signing_algorithm=keys.algorithm,
            ).create_assertion_provider()
        if self._client_id and issuer:
            client = oauth.RegisteredClient(
                issuer=issuer,
                client_id=self._client_id,
                client_secret=self._secret or None,
                assertion_provider=signer,
            )
        settings = replace(self._plain_settings, client=client, issuer=issuer, scopes=keys.scopes)
        if not self.needs_a_person:
            return replace(settings, grant=oauth.client_credentials, scopes=keys.scopes or [])
        is_fixed = bool(keys.redirect_uri or keys.metadata_url)
        return replace(settings, redirect_uri=keys.redirect_uri, allow_fixed_redirect_uri=is_fixed)

    def challenge_for(self, scopes: list[str]) -> oauth.Challenge | None:
        """As if the server had asked for these, beside those that it usually does."""
        wanted = {"error": "insufficient_scope", "scope": " ".join(scopes)}
        return oauth.Challenge(server_url=self._url, params=wanted) if scopes else None

    def in_browser(self, ask: Ask, challenge: Any = None) -> None:
        """Have the user sign in, with a browser on this machine or another. Raises OAuthError."""
        start: Future[str] = Future()

        async def announce(address: str) -> None:
            start.set_result(address)

        async def authorize() -> None:
            await oauth.authorize_in_browser(await self.auth(), challenge, open_url=announce)

        flow = submit(authorize(), shared_loop())
        try:
            either: list[Future[Any]] = [flow, start]
            wait(either, return_when=FIRST_COMPLETED)
            if not flow.done():
                self._guide(ask, start.result(), flow)
            flow.result()
        finally:
            flow.cancel()

    def _guide(self, ask: Ask, start: str, flow: Future[None]) -> None:
        """`start` is on the SDK's listener, which leads on to the real page and waits for the way back."""
        with httpx2.Client(base_url=httpx2.URL(start).join("/"), trust_env=False, verify=False) as listener:
            page = listener.get(start).headers["location"]
            open_browser(page)
            state, prompt = _query(page).get("state"), f"Sign in to {self._name} at\n{page}\n{_PASTE}"
            while (pasted := ask(prompt, flow.done)) is not None:
                if _query(pasted).get("state") == state:
                    listener.get(httpx2.URL(pasted).raw_path.decode())
                    return
                prompt = "That is not the address. It begins with http:// and holds code= and state=: "

    def forget(self) -> bool:
        """Revoke the tokens and delete them. False if there were none."""

        async def delete() -> bool:
            try:
                auth = await self.auth()
            except oauth.OAuthError:  # the server is gone, and its tokens are still to go
                auth = self._with(self._plain_settings)
            had_tokens = await auth.get_tokens() is not None
            return await auth.delete_tokens() or had_tokens

        return submit(delete(), shared_loop()).result()


def _query(address: str) -> dict[str, list[str]]:
    try:
        return parse_qs(urlsplit(str(httpx2.URL(address))).query)
    except (ValueError, httpx2.InvalidURL):
        return {}


def open_browser(address: str) -> None:
    """Where there is no screen, Python would start a text browser on top of the prompt."""
    has_screen = sys.platform == "darwin" or any(
        map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))
    )
    if has_screen and address.startswith(("https://", "http://")):
        import webbrowser

        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()


class _Store(oauth.FileOAuthStore):
    """The SDK's private file, which is made only when there is a token. Each is masked from then on."""

    def __init__(self, folder: Path, secrets: Secrets) -> None:
        super().__init__(folder, encryption_key=None)
        self._folder, self._secrets = folder, secrets

    async def get(self, key: oauth.StoreKey) -> str | None:
        return self._hidden(await super().get(key)) if self._folder.exists() else None

    async def compare_and_set(
        self, key: oauth.StoreKey, expected: str | None, value: str | None, ttl: int | None
    ) -> bool:
        make_private_folder(self._folder)
        return await super().compare_and_set(key, expected, self._hidden(value), ttl)

    def _hidden(self, value: str | None) -> str | None:
        def hide(fields: dict[str, Any]) -> None:
            for name in _SECRET_FIELDS:
                if isinstance(fields.get(name), str):
                    self._secrets.add_variable(name, fields[name])

        json.loads(value or "{}", object_hook=hide)
        return value
