"""The errors that reactcli reports with a short message. Each class defines its exit code."""

import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Literal

Status = Literal["answered", "error", "limit", "refused", "waiting", "unapproved", "interrupted"]
Warn = Callable[[str], None]  # a callback that shows a warning to the user


def ignore_warning(_warning: str) -> None:
    """Discard a warning. This is the `Warn` callback for callers that cannot show warnings."""


class ReactError(Exception):
    """The base class of every error that reactcli raises deliberately."""

    exit_code = 1
    status: Status = "error"


class UsageError(ReactError):
    """The usage, the configuration or the input is invalid."""

    exit_code = 2


class MissingKeyError(UsageError):
    """The model needs an API key, and none is set."""


class StoredResultError(UsageError):
    """A stored job or batch row was started or finished for a different request than the current one."""


class ProviderError(ReactError):
    """The model could not be reached, or returned nothing usable."""

    exit_code = 3


class AccountError(ProviderError):
    """The API key is invalid, the quota is used up or the model is unknown, so later requests would fail."""

    def __init__(self, message: str, is_key_invalid: bool = False) -> None:
        super().__init__(message)
        self.is_key_invalid = is_key_invalid


class OutputLimitError(AccountError):
    """The account's credit or rate limit does not cover the longest possible reply, but a shorter one."""

    def __init__(self, message: str, allowed_tokens: int) -> None:
        super().__init__(message)
        self.allowed_tokens = allowed_tokens


class AnswerError(ProviderError):
    """The model did not return an answer in the required format, even after being asked again."""


class RetryableError(ProviderError):
    """A transient error, after which a retry may succeed."""

    def __init__(self, message: str, retry_after: float | None = None, rate_limited: bool = False) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.rate_limited = rate_limited


class RejectedError(ProviderError):
    """The server rejected the request as invalid."""

    def __init__(self, message: str, code: str = "", may_be_overflow: bool = False) -> None:
        super().__init__(message)
        self.code = code
        self.may_be_overflow = may_be_overflow  # whether a request that is too long could cause such an error


class NoToolSupportError(ProviderError):
    """The model or its server does not support native tool calls."""


class MalformedCallError(ProviderError):
    """The server validated the model's tool call, and discarded it as malformed."""


class LimitError(ReactError):
    """The run reached its limit on steps, tokens, cost, time or repeated calls."""

    exit_code = 4
    status = "limit"


class ContextError(LimitError):
    """The conversation does not fit the model's context window."""

    def __init__(self, message: str, max_request_tokens: int | None = None) -> None:
        super().__init__(message)
        self.max_request_tokens = max_request_tokens  # set if a rate limit allows less than the window


class CostError(LimitError):
    """The next request could exceed the cost limit."""


class WaitingError(ReactError):
    """The run is paused until a person approves or denies a call."""

    exit_code = 6
    status = "waiting"


class UnapprovedError(ReactError):
    """The model has answered, but a call needed approval and nobody could be asked."""

    exit_code = 7
    status = "unapproved"


class RefusalError(ReactError):
    """The model declined to answer."""

    exit_code = 5
    status = "refused"


class InterruptError(ReactError):
    """Ctrl-C, another signal or a cancelled task stopped the run."""

    status = "interrupted"

    def __init__(self, message: str = "Interrupted.", exit_code: int = 130) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class Terminated(SystemExit):
    """Raised on SIGTERM and SIGHUP, like KeyboardInterrupt on Ctrl-C. `code` is the exit code."""

    code: int

    def as_error(self) -> InterruptError:
        return InterruptError(f"Ended by signal {self.code - 128}.", self.code)


@contextmanager
def unwrap_signals() -> Iterator[None]:
    """Re-raise a KeyboardInterrupt or Terminated that is the cause of another exception.

    A signal that arrives during an import can be wrapped in this way.
    """
    try:
        yield
    except Exception as error:
        seen: list[BaseException] = [error]
        cause = error.__cause__
        while cause and cause not in seen:
            if isinstance(cause, KeyboardInterrupt | Terminated):
                raise cause from None
            seen.append(cause)
            cause = cause.__cause__
        raise


# Python handles a signal that arrives just before a wait only when that wait ends, so waits are short.
SIGNAL_POLL_SECONDS = 0.05


@contextmanager
def defer_signals() -> Iterator[None]:
    """Delay Ctrl-C, SIGTERM and SIGHUP until the block has ended."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []
    handlers = {}
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # None means that a program which embeds Python set the handler. It could not be restored.
        if signal.getsignal(number) is not None:
            handlers[number] = signal.signal(number, lambda number, _: received.append(number))
    try:
        yield
    finally:
        for number, handler in reversed(handlers.items()):  # SIGINT last, so Ctrl-C cannot stop this halfway
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


class ToolError(Exception):
    """A tool failure, with a message for the model. It becomes an Observation and never ends the run."""


def suggest(word: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the closest match for `word`, or lists the choices if none is close."""
    from difflib import get_close_matches

    choices = {choice.lower(): choice for choice in known}
    if nearest := get_close_matches(word.strip().lower(), choices, n=1):
        return f"Did you mean {choices[nearest[0]]!r}?"
    if not choices:
        return "There are none."
    return f"The choices are: {', '.join(choices.values())}."


def format_os_error(error: OSError) -> str:
    if error.filename:
        return f"{error.strerror}: {error.filename}."
    try:
        os.getcwd()
    except FileNotFoundError:
        return "The working directory no longer exists. Change to another."
    return f"{error.strerror or error}."
