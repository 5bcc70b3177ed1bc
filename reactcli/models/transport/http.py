"""Sends HTTP requests to one endpoint through its vendor's SDK, and converts the SDK's errors."""

import json
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import Any

from reactcli.core.deadline import Deadline
from reactcli.core.errors import AccountError, ProviderError, ReactError, RetryableError
from reactcli.core.messages import Json
from reactcli.models.transport.client_pool import ClientPool
from reactcli.models.transport.debug_log import LoggedExchange
from reactcli.models.transport.endpoint import Endpoint
from reactcli.models.transport.errors import classify_error
from reactcli.models.transport.idle import IdleTimer, build_idle_error
from reactcli.models.transport.sse import read_events

CONNECT_TIMEOUT_SECONDS = 10.0


class HttpTransport:
    def __init__(self, sdk_package: str, sdk_client_class: str, endpoint: Endpoint) -> None:
        self.client_pool = ClientPool(sdk_package, sdk_client_class, endpoint)
        self.last_headers: dict[str, str] = {}  # of the latest response to `stream`
        self._endpoint = endpoint

    @property
    def is_llama_cpp(self) -> bool:
        return "llama.cpp" in self.last_headers.get("server", "")

    @property
    def is_streaming(self) -> bool:
        return "json" not in self.last_headers.get("content-type", "")

    def fetch_json(self, path: str, deadline: Deadline, body: Json | None = None) -> Any:
        """Return the JSON at a path or URL. With a body, the request is a POST."""
        import httpx2

        with self._open_client(deadline) as (client, options):
            if body is None:
                response = client.get(path, cast_to=httpx2.Response, options=options)
            else:
                response = client.post(path, cast_to=httpx2.Response, options=options, body=body)
        try:
            return response.json()
        except ValueError:
            raise ProviderError(f"{self._endpoint.host} did not send JSON. Check the base URL.") from None

    def stream(
        self, path: str, body: Json, deadline: Deadline, idle_timer: IdleTimer
    ) -> Generator[Json, None, None]:
        """Post the body, and yield the events of the response."""
        import httpx2

        # A cloud platform's client moves the model name into the URL path, so it needs the body as a dict.
        payload: Json = {"body": body} if self._endpoint.cloud else {"content": json.dumps(body).encode()}
        log = LoggedExchange.start(self._endpoint, path, body)
        failure = None
        try:
            with self._open_client(deadline) as (client, options):
                idle_timer.reset()
                try:
                    response = client.post(
                        path, cast_to=httpx2.Response, stream=True, options=options, **payload
                    )
                except self.client_pool.load().APIStatusError as error:
                    self._note_response(error.response, log)
                    if log:
                        log.add_body(json.dumps(error.body).encode())
                    raise
                with closing(response):
                    self._note_response(response, log)
                    chunks = idle_timer.watch(response.iter_bytes())
                    if log:
                        chunks = log.watch(chunks)
                    yield from read_events(chunks, self._endpoint.mask)
        except ReactError as error:
            failure = error
            raise
        finally:
            if log:
                log.finish(failure)

    def _note_response(self, response: Any, log: LoggedExchange | None) -> None:
        self.last_headers = dict(response.headers)
        if log:
            log.add_response(response.status_code, response.headers)

    @contextmanager
    def _open_client(self, deadline: Deadline) -> Iterator[tuple[Any, Json]]:
        """Yield an SDK client and the options for one request, and convert its errors to ReactError."""
        import httpx2

        endpoint = self._endpoint
        sdk = self.client_pool.load()
        deadline.check()
        timeout = min(endpoint.idle_timeout, deadline.remaining + 0.01)
        options = {"timeout": httpx2.Timeout(timeout, connect=min(CONNECT_TIMEOUT_SECONDS, timeout))}
        try:
            with self.client_pool.acquire(deadline) as client:
                yield client, options
        except sdk.APIStatusError as error:
            deadline.check()
            raise classify_error(
                error.status_code, error.body, endpoint.mask, error.response.headers
            ) from None
        except (sdk.APIConnectionError, httpx2.HTTPError) as error:
            deadline.check()
            if any(isinstance(cause, httpx2.ReadTimeout) for cause in (error, error.__cause__)):
                raise build_idle_error(endpoint) from None
            cause = str(error.__cause__ or error).rstrip(".") or type(error).__name__
            raise RetryableError(f"The connection to {endpoint.host} failed: {cause}.") from None
        except ReactError:
            deadline.check()
            raise
        except Exception as error:
            if not endpoint.cloud:
                raise
            # boto3 and google-auth raise many types of exception when they find no credentials.
            cause = endpoint.mask(str(error)).rstrip(".")
            raise AccountError(f"Cannot sign in to {endpoint.vendor}: {cause}.") from None
