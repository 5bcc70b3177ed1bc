"""The synchronous interface to one MCP server: its tools, instructions, resources and prompts."""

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
from reactcli.core.env_overrides import get_original_environ
from reactcli.core.errors import ToolError, UsageError
from reactcli.core.messages import Json
from reactcli.core.network import NETWORK_VARIABLES
from reactcli.media.loader import load_content_block
from reactcli.spec.config import McpToolConfig, OAuthConfig
from reactcli.spec.context import AgentContext
from reactcli.spec.mcp_targets import expand_target
from reactcli.tools.event_loop import get_shared_loop, submit
from reactcli.tools.execution import Stopped, ToolExecution, current_execution, wait_for
from reactcli.tools.futures import wait_for_result
from reactcli.tools.results import StructuredResult
from reactcli.tools.sources.command import resolve_command_paths
from reactcli.tools.sources.mcp import content
from reactcli.tools.sources.mcp.client import Client, find_oauth_error
from reactcli.tools.sources.mcp.connection import ConnectionLostError
from reactcli.tools.sources.mcp.elicitation import handle_elicitation
from reactcli.tools.sources.mcp.oauth import OAuthManager
from reactcli.tools.sources.mcp.variables import Variables
from reactcli.tools.tool import DEFAULT_TIMEOUT

T = TypeVar("T")

START_TIMEOUT = 60  # seconds
MAX_PAGES = 1000


@dataclass(frozen=True)
class Capabilities:
    """What the server offered when it was last asked."""

    tools: list[Any] = field(default_factory=list)
    prompts: list[Any] = field(default_factory=list)
    instructions: str = ""
    may_add_tools: bool = False


class Server:
    """One MCP server. `table_env` has the variables from the `env` of its table."""

    def __init__(
        self,
        name: str,
        config: McpToolConfig,
        directory: Path,
        table_env: dict[str, str],
        context: AgentContext,
    ) -> None:
        self.name = name
        self.config = config
        self.capabilities = Capabilities()
        variables = Variables(context.environment, table_env)
        target = expand_target(config.mcp, variables.get_value)
        self._ask = context.ask
        self._mask = variables.mask
        self._running_calls: list[ToolExecution] = []
        self._listing: Future[None] | None = None  # The latest request for the server's capabilities.
        self._is_fresh = True  # No question has been asked since the server started.
        self._has_announced_change = False
        self._started_at = time.monotonic()  # When the latest timed request began.
        headers = context.environment.expand_headers(config.headers)
        self._oauth: OAuthManager | None = None
        if isinstance(target, str) and not _has_credentials(target, headers):
            # OAuth would store the URL and send it to the authorization server, including any secret in it.
            url_has_secret = context.environment.mask(target) != target
            if config.oauth or not url_has_secret:
                oauth_config = config.oauth or OAuthConfig.model_construct()
                self._oauth = OAuthManager(name, target, oauth_config, context.environment, context.warn)
        network_env = {
            key: value for key, value in get_original_environ().items() if key in NETWORK_VARIABLES
        }
        self._client = Client(
            target if isinstance(target, str) else resolve_command_paths(target, directory),
            network_env | table_env,
            headers,
            self._oauth,
            self._start_timeout,
            message_handler=self._on_message,
            input_required_max_rounds=1000,  # The server may be an agent that asks about each of its calls.
            elicitation_callback=self._on_elicitation if self._ask else None,
        )

    def start(self) -> Future[None]:
        """Connect if necessary and update the server's capabilities, in the background."""
        if not self._listing or self._listing.done():
            self._started_at = time.monotonic()
            listing = asyncio.wait_for(self._client.request(self._update_capabilities), self._start_timeout)
            self._listing = submit(listing, get_shared_loop())
        return self._listing

    @property
    def _start_timeout(self) -> float:
        """A required server gets at least START_TIMEOUT, since it may have to be downloaded first."""
        if self.config.optional:
            return self.config.timeout or START_TIMEOUT
        return max(self.config.timeout or 0, START_TIMEOUT)

    def wait_until_started(self) -> None:
        """Wait for the server, and raise UsageError if it does not start.

        If a required server needs a sign-in, a user at the terminal is asked to sign in.
        """
        try:
            try:
                wait_for_result(self._listing or self.start())
            except Exception as error:
                log_in = None if self.config.optional else self._prepare_login(error)
                if not log_in:
                    raise
                log_in()
                wait_for_result(self.start())
        except Exception as error:
            raise UsageError(self._format_error(error, "did not start")) from None

    def log_in(self, scopes: list[str]) -> None:
        """Sign in, even if there is a token already, and connect. Raise UsageError on failure."""
        manager = self._require_oauth()
        try:
            if manager.is_interactive and self._ask:
                manager.log_in_with_browser(self._ask, manager.build_scope_challenge(scopes))
            wait_for_result(self.start())
        except Exception as error:
            raise UsageError(_capitalize(self._format_error(error, "did not sign you in"))) from None

    def log_out(self) -> bool:
        """Revoke and delete the tokens. Return False if there were none."""
        try:
            return self._require_oauth().log_out()
        except OAuthError as error:
            raise UsageError(_capitalize(self._format_error(error, "did not sign you out"))) from None

    def _require_oauth(self) -> OAuthManager:
        if not self._oauth:
            raise UsageError(f"{self.name} needs no signing in: it is local, or its table holds credentials.")
        return self._oauth

    def refresh(self, is_for_question: bool) -> Future[None] | None:
        """Start updating the capabilities before a question or a step. Return None if they are current."""
        is_due = self._has_announced_change or (is_for_question and not self._is_fresh)
        self._is_fresh = False
        self._has_announced_change = False
        return self.start() if is_due else None

    def close(self) -> Future[None]:
        if self._listing:
            self._listing.cancel()
        return submit(self._client.close(), get_shared_loop())

    async def _update_capabilities(self, client: Any) -> None:
        tools = []
        prompts = []
        # A server that declares no capabilities at all may still have tools.
        if client.server_capabilities.tools is not None or not _declares_prompts_or_resources(client):
            tools = await _list_all_pages(client.list_tools, "tools")
        if client.server_capabilities.prompts is not None:
            with suppress(mcp.MCPError, ValueError):  # The tools are usable even if the prompts are not.
                prompts = await _list_all_pages(client.list_prompts, "prompts")
        may_add_tools = bool(getattr(client.server_capabilities.tools, "list_changed", False))
        self.capabilities = Capabilities(tools, prompts, client.instructions or "", may_add_tools)

    async def _on_message(self, message: Any) -> None:
        if isinstance(message, mcp.types.ToolListChangedNotification):
            self._has_announced_change = True

    async def _on_elicitation(self, _context: Any, request: Any) -> Any:
        if not (self._running_calls and self._ask):  # No user is waiting for this server.
            return mcp.types.ElicitResult(action="decline")
        answer = self._running_calls[-1].prompt_user(
            partial(handle_elicitation, self.name, request, self._ask)
        )
        return await asyncio.wrap_future(answer)

    def _prepare_login(self, error: BaseException) -> Callable[[], None] | None:
        """Return a function that signs the user in, or None if that would not help or there is no user."""
        cause = find_oauth_error(error)
        if not (isinstance(cause, AuthorizationRequiredError) and self._ask and self._oauth):
            return None
        if not self._oauth.is_interactive:
            return None
        return partial(self._oauth.log_in_with_browser, self._ask, cause.challenge)

    def _format_error(self, error: BaseException, outcome: str = "failed") -> str:
        """Return a message that begins "the MCP server", with a remedy if one is known."""
        cause: OAuthError | None = find_oauth_error(error)
        if isinstance(cause, AuthorizationRequiredError) and self._oauth and self._oauth.is_interactive:
            command = ["reactcli", "mcp", "login", self.name]
            if cause.challenge and cause.challenge.insufficient_scope:
                command += [f"--scope={scope}" for scope in cause.challenge.scopes]
            return f"the MCP server needs you to sign in. Run `{shlex.join(command)}`."
        if isinstance(cause, PreRegistrationRequiredError):
            return (
                f"the MCP server takes only clients that are registered at {cause.issuer}. Register one, and "
                'give it in the table: oauth = { client_id = "...", redirect_uri = "http://127.0.0.1:8765/" }'
            )
        reason = self._client.format_error(error)
        if isinstance(error, TimeoutError):
            reason = f"no answer in {time.monotonic() - self._started_at:.0f} s{self._malformed_note}"
        if cause and cause.description:
            reason += f" ({cause.description[:300]})"
        if cause and cause.reason == "issuer_mismatch":
            reason += ". If you trust both, write in its table: oauth = { check_issuer = false }"
        last_stderr_line = ""
        if outcome != "failed" or isinstance(error, ConnectionLostError):
            last_stderr_line = self._mask(self._client.stderr).strip().rpartition("\n")[2][:300]
        return self._mask(f"the MCP server {outcome}: {reason}. {last_stderr_line}".strip())

    @property
    def _malformed_note(self) -> str:
        return ", but it sent text that is not MCP" if self._client.malformed_count else ""

    def call_tool(self, tool: str, output_schema: Json | None, arguments: Json) -> str:
        """Call a tool by the server's name for it, and return its result. Raise ToolError on failure."""
        execution = current_execution()

        async def show_progress(progress: float, total: float | None, message: str | None) -> None:
            count = f"{progress:g} of {total:g}" if total else f"{progress:g}"
            execution.progress = self._mask(f"{count}: {message}" if message else count)[:2000]

        self._running_calls.append(execution)
        try:
            result = self._request_for_call(
                execution, lambda client: client.call_tool(tool, arguments, progress_callback=show_progress)
            )
        except Stopped:
            if self._malformed_note:  # The model reads this after "Output so far:" in the timeout message.
                raise ToolError(f"None{self._malformed_note}.") from None
            raise
        except Exception as error:
            raise ToolError(_capitalize(self._format_error(error))) from None
        finally:
            self._running_calls.remove(execution)
        text = content.format_tool_result(result)
        if result.is_error:
            raise ToolError(text)
        if output_schema and result.structured_content is not None:
            return StructuredResult(text, content.unwrap_value(result.structured_content, output_schema))
        return text

    def _request_for_call(self, execution: ToolExecution, send: Callable[[Any], Awaitable[T]]) -> T:
        """Send a tool call. One that is rejected for lack of a token has not run, so sign in and retry."""
        try:
            return wait_for(self._client.request(send), get_shared_loop())
        except Exception as error:
            log_in = self._prepare_login(error)
            if not log_in:
                raise
        execution.prompt_user(log_in).result()
        return wait_for(self._client.request(send), get_shared_loop())

    def _request_for_user(
        self, send: Callable[[Any], Awaitable[T]], description: str, timeout: float | None = None
    ) -> T:
        """Send a request that comes from the user rather than the model. Raise UsageError on failure."""
        self._started_at = time.monotonic()
        timeout = timeout or self.config.timeout or DEFAULT_TIMEOUT
        request = submit(asyncio.wait_for(self._client.request(send), timeout), get_shared_loop())
        try:
            return wait_for_result(request)
        except Exception as error:
            raise UsageError(f"Cannot get {description}: {self._format_error(error)}") from None
        finally:
            request.cancel()

    def list_resources(self, timeout: float | None = None) -> list[str]:
        """Return the URIs of the server's resources."""
        resources = self._request_for_user(
            lambda client: _list_all_pages(client.list_resources, "resources"), "a list", timeout
        )
        return [str(resource.uri) for resource in resources]

    def read_resource(self, uri: str) -> list[Attachment]:
        """Return the contents of a resource as attachments."""
        result = self._request_for_user(lambda client: client.read_resource(uri), f"@{self.name}:{uri}")
        return [load_content_block(item, f"{self.name}:{item.uri}") for item in result.contents]

    def get_prompt(self, name: str, arguments: dict[str, str]) -> tuple[str, list[Attachment]]:
        """Return one of the server's prompts as the text of a question, and the files to attach to it."""
        result = self._request_for_user(
            lambda client: client.get_prompt(name, arguments), f"/{self.name}:{name}"
        )
        return content.merge_prompt_messages(result.messages, self.name)


async def _list_all_pages(list_page: Callable[..., Awaitable[Any]], attribute: str) -> list[Any]:
    """Follow a paginated listing, and return the items in the `attribute` of every page."""
    items = []
    cursor = None
    for _ in range(MAX_PAGES):
        page = await list_page(cursor=cursor)
        items += getattr(page, attribute)
        if page.next_cursor in (None, "", cursor):
            break
        cursor = page.next_cursor
    return items


def _declares_prompts_or_resources(client: Any) -> bool:
    return client.server_capabilities.prompts is not None or client.server_capabilities.resources is not None


def _has_credentials(url: str, headers: dict[str, str]) -> bool:
    return bool(re.match("https?://[^/]*@", url)) or "authorization" in map(str.lower, headers)


def _capitalize(text: str) -> str:
    """Upper-case the first letter. Unlike `str.capitalize`, this leaves the rest unchanged."""
    return text[0].upper() + text[1:]
