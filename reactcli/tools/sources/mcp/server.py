"""One MCP server as an agent sees it: its tools, its instructions, its resources and its prompts."""

import asyncio
import re
import shlex
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import mcp
from mcp.client.oauth import AuthorizationRequiredError, OAuthError, PreRegistrationRequiredError

from reactcli.core.attachment import Attachment
from reactcli.core.environment import own_environment
from reactcli.core.errors import ToolError, UsageError
from reactcli.core.messages import Json
from reactcli.core.network import NETWORK_VARIABLES
from reactcli.media.loading import load_encoded
from reactcli.spec.context import Context
from reactcli.spec.format import McpTool, OAuthKeys
from reactcli.spec.targets import expand_target
from reactcli.tools.background import shared_loop, submit
from reactcli.tools.jobs import Job, Stopped, current_job, wait_for
from reactcli.tools.results import Worded
from reactcli.tools.sources.command import beside
from reactcli.tools.sources.mcp import content, forms
from reactcli.tools.sources.mcp.client import Client, oauth_error_in
from reactcli.tools.sources.mcp.link import Lost
from reactcli.tools.sources.mcp.signin import SignIn
from reactcli.tools.sources.mcp.variables import Variables
from reactcli.tools.tool import DEFAULT_TIMEOUT

T = TypeVar("T")

START_SECONDS, MAX_PAGES = 60, 1000


@dataclass(frozen=True)
class Offer:
    """What the server said that it has, when it was last asked."""

    tools: list[Any] = field(default_factory=list)
    prompts: list[Any] = field(default_factory=list)
    instructions: str = ""
    may_add_tools: bool = False


class Server:
    """`granted` has the variables that its table gives it."""

    def __init__(
        self, name: str, keys: McpTool, folder: Path, granted: dict[str, str], context: Context
    ) -> None:
        self.name, self.keys, self.offer = name, keys, Offer()
        variables = Variables(context.settings, granted)
        target = expand_target(keys.mcp, variables.value_of)
        self._ask, self._mask = context.ask, variables.mask
        self._jobs: list[Job] = []  # the calls that are running
        self._listing: Future[None] | None = None
        self._is_new = True  # no question has been asked since it started
        self._has_changed = False  # by its own word
        self._began = time.monotonic()
        headers = context.settings.expand_headers(keys.headers)
        self.sign_in: SignIn | None = None
        if isinstance(target, str) and not _has_credentials(target, headers):
            # Signing in would store the URL and send it to the authorization server, key and all.
            has_key = context.settings.mask(target) != target
            if keys.oauth or not has_key:
                oauth = keys.oauth or OAuthKeys.model_construct()
                self.sign_in = SignIn(name, target, oauth, context.settings, context.warn)
        network = {key: value for key, value in own_environment().items() if key in NETWORK_VARIABLES}
        self._client = Client(
            target if isinstance(target, str) else beside(target, folder),
            network | granted,
            headers,
            self.sign_in,
            self._patience,
            message_handler=self._hear,
            input_required_max_rounds=1000,  # an agent behind it may ask about each of its calls
            elicitation_callback=self._elicit if self._ask else None,
        )

    def start(self) -> Future[None]:
        """Connect if need be and bring `offer` up to date, in the background."""
        if not self._listing or self._listing.done():
            self._began = time.monotonic()
            listing = asyncio.wait_for(self._client.request(self._list), self._patience)
            self._listing = submit(listing, shared_loop())
        return self._listing

    @property
    def _patience(self) -> float:
        """For starting. A required server may have to be downloaded first, whatever its calls may take."""
        if self.keys.optional:
            return self.keys.timeout or START_SECONDS
        return max(self.keys.timeout or 0, START_SECONDS)

    def wait_until_started(self) -> None:
        """Raises UsageError. A person at the terminal is asked to sign in, unless the server is optional."""
        try:
            try:
                (self._listing or self.start()).result()
            except Exception as error:
                if self.keys.optional or not (signing_in := self._signing_in(error)):
                    raise
                signing_in()
                self.start().result()
        except Exception as error:
            raise UsageError(self.explain(error, "did not start")) from None

    def log_in(self, scopes: list[str]) -> None:
        """Sign in anew, and connect. Raises UsageError."""
        sign_in = self._own_sign_in()
        try:
            if sign_in.needs_a_person and self._ask:
                sign_in.in_browser(self._ask, sign_in.challenge_for(scopes))
            self.start().result()
        except Exception as error:
            raise UsageError(_sentence(self.explain(error, "did not sign you in"))) from None

    def log_out(self) -> bool:
        """False if there was no token."""
        try:
            return self._own_sign_in().forget()
        except OAuthError as error:
            raise UsageError(_sentence(self.explain(error, "did not sign you out"))) from None

    def _own_sign_in(self) -> SignIn:
        if not self.sign_in:
            raise UsageError(f"{self.name} needs no signing in: it is local, or its table holds credentials.")
        return self.sign_in

    def refresh(self, is_for_question: bool) -> Future[None] | None:
        """Before a question or a step. None if there is nothing new to learn."""
        is_due = self._has_changed or (is_for_question and not self._is_new)
        self._is_new = self._has_changed = False
        return self.start() if is_due else None

    def close(self) -> Future[None]:
        if self._listing:
            self._listing.cancel()
        return submit(self._client.close(), shared_loop())

    async def _list(self, client: Any) -> None:
        tools, prompts = [], []
        if client.server_capabilities.tools is not None or not _has_more_than_tools(client):
            tools = await _all_pages(client.list_tools, "tools")
        if client.server_capabilities.prompts is not None:
            with suppress(mcp.MCPError, ValueError):  # its tools still stand
                prompts = await _all_pages(client.list_prompts, "prompts")
        may_add_tools = bool(getattr(client.server_capabilities.tools, "list_changed", False))
        self.offer = Offer(tools, prompts, client.instructions or "", may_add_tools)

    async def _hear(self, message: Any) -> None:
        if isinstance(message, mcp.types.ToolListChangedNotification):
            self._has_changed = True

    async def _elicit(self, _context: Any, request: Any) -> Any:
        if not (self._jobs and self._ask):  # nobody is waiting for this server
            return mcp.types.ElicitResult(action="decline")
        errand = self._jobs[-1].errand(partial(forms.fill_in, self.name, request, self._ask))
        return await asyncio.wrap_future(errand)

    def _signing_in(self, error: BaseException) -> Callable[[], None] | None:
        """What puts the error right, if it needs a person and one is there."""
        cause = oauth_error_in(error)
        if not (isinstance(cause, AuthorizationRequiredError) and self._ask and self.sign_in):
            return None
        if not self.sign_in.needs_a_person:
            return None
        return partial(self.sign_in.in_browser, self._ask, cause.challenge)

    def explain(self, error: BaseException, what: str = "failed") -> str:
        """A sentence or two, with the remedy where there is one."""
        cause: OAuthError | None = oauth_error_in(error)
        if isinstance(cause, AuthorizationRequiredError) and self.sign_in and self.sign_in.needs_a_person:
            command = ["reactcli", "mcp", "login", self.name]
            if cause.challenge and cause.challenge.insufficient_scope:
                command += [f"--scope={scope}" for scope in cause.challenge.scopes]
            return f"the MCP server needs you to sign in. Run `{shlex.join(command)}`."
        if isinstance(cause, PreRegistrationRequiredError):
            return (
                f"the MCP server takes only clients that are registered at {cause.issuer}. Register one, and "
                'give it in the table: oauth = { client_id = "...", redirect_uri = "http://127.0.0.1:8765/" }'
            )
        why = self._client.explain(error)
        if isinstance(error, TimeoutError):
            why = f"no answer in {time.monotonic() - self._began:.0f} s{self._noise}"
        if cause and cause.description:
            why += f" ({cause.description[:300]})"
        if cause and cause.reason == "issuer_mismatch":
            why += ". If you trust both, write in its table: oauth = { check_issuer = false }"
        last_words = ""
        if what != "failed" or isinstance(error, Lost):
            last_words = self._mask(self._client.stderr).strip().rpartition("\n")[2][:300]
        return self._mask(f"the MCP server {what}: {why}. {last_words}".strip())

    @property
    def _noise(self) -> str:
        return ", but it sent text that is not MCP" if self._client.malformed else ""

    def call(self, tool: str, returns: Json | None, arguments: Json) -> str:
        job = current_job()

        async def show(progress: float, total: float | None, message: str | None) -> None:
            count = f"{progress:g} of {total:g}" if total else f"{progress:g}"
            job.progress = self._mask(f"{count}: {message}" if message else count)[:2000]

        self._jobs.append(job)
        try:
            result = self._request_of(
                job, lambda client: client.call_tool(tool, arguments, progress_callback=show)
            )
        except Stopped:
            if self._noise:
                raise ToolError(f"None{self._noise}.") from None
            raise
        except Exception as error:
            raise ToolError(_sentence(self.explain(error))) from None
        finally:
            self._jobs.remove(job)
        text = content.result_text(result)
        if result.is_error:
            raise ToolError(text)
        if returns and result.structured_content is not None:
            return Worded(text, content.value_of(result.structured_content, returns))
        return text

    def _request_of(self, job: Job, send: Callable[[Any], Awaitable[T]]) -> T:
        """A call that is turned away for want of a token has not run. It is sent again after signing in."""
        try:
            return wait_for(self._client.request(send), shared_loop())
        except Exception as error:
            if not (signing_in := self._signing_in(error)):
                raise
        job.errand(signing_in).result()
        return wait_for(self._client.request(send), shared_loop())

    def _fetch(self, send: Callable[[Any], Awaitable[T]], what: str, seconds: float | None = None) -> T:
        """A request of the user's own. Raises UsageError."""
        self._began = time.monotonic()
        timed = asyncio.wait_for(self._client.request(send), seconds or self.keys.timeout or DEFAULT_TIMEOUT)
        request = submit(timed, shared_loop())
        try:
            return request.result()
        except Exception as error:
            raise UsageError(f"Cannot get {what}: {self.explain(error)}") from None
        finally:
            request.cancel()

    def resources(self, seconds: float | None = None) -> list[str]:
        """Their addresses."""
        pages = self._fetch(lambda client: _all_pages(client.list_resources, "resources"), "a list", seconds)
        return [str(resource.uri) for resource in pages]

    def read(self, uri: str) -> list[Attachment]:
        found = self._fetch(lambda client: client.read_resource(uri), f"@{self.name}:{uri}")
        return [load_encoded(each, f"{self.name}:{each.uri}") for each in found.contents]

    def prompt(self, name: str, arguments: dict[str, str]) -> tuple[str, list[Attachment]]:
        found = self._fetch(lambda client: client.get_prompt(name, arguments), f"/{self.name}:{name}")
        return content.prompt_parts(found.messages, self.name)


async def _all_pages(list_page: Callable[..., Awaitable[Any]], what: str) -> list[Any]:
    found, cursor = [], None
    for _ in range(MAX_PAGES):
        page = await list_page(cursor=cursor)
        found += getattr(page, what)
        if page.next_cursor in (None, "", cursor):
            break
        cursor = page.next_cursor
    return found


def _has_more_than_tools(client: Any) -> bool:
    """A server that declares nothing at all may still have tools."""
    return client.server_capabilities.prompts is not None or client.server_capabilities.resources is not None


def _has_credentials(url: str, headers: dict[str, str]) -> bool:
    return bool(re.match("https?://[^/]*@", url)) or "authorization" in map(str.lower, headers)


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:]
