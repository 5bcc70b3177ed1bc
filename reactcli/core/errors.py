"""Failures that reactcli explains in a line or two. Each carries its exit code."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

Warn = Callable[[str], None]  # tells the user of something that does not end the run


def ignore(_warning: str) -> None:
    """A `Warn` for callers with nobody to tell."""


class ReactError(Exception):
    """The base of every error that reactcli raises on purpose."""

    exit_code = 1
    status = "error"


class UsageError(ReactError):
    """Wrong usage, configuration or input."""

    exit_code = 2


class StoredResultError(UsageError):
    """A job or a row of a batch was begun or finished for something other than what is asked now."""


class ProviderError(ReactError):
    """The model could not be reached, or gave nothing usable."""

    exit_code = 3


class AccountError(ProviderError):
    """A bad key, a spent quota or an unknown model: every later request would fail too."""


class AnswerError(ProviderError):
    """The model was asked again, and still gave no answer of the form that was wanted."""


class PassingError(ProviderError):
    """A fault that another try may not meet."""

    def __init__(self, message: str, retry_after: float | None = None, rate_limited: bool = False) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.rate_limited = rate_limited


class RejectedError(ProviderError):
    """The server found fault with the request itself."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


class NoToolSupportError(ProviderError):
    """The model or its server takes no native tools."""


class MalformedCallError(ProviderError):
    """The server checked the model's tool call itself, and threw it away."""


class LimitError(ReactError):
    """A limit of steps, tokens, money, time or repetition ended the run."""

    exit_code = 4
    status = "limit"


class ContextError(LimitError):
    """The conversation does not fit the model's context window."""


class CostError(LimitError):
    """The next request could pass the limit on money."""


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
    """Raised on SIGTERM and SIGHUP, as KeyboardInterrupt is on Ctrl-C. Its code is the exit code."""

    code: int

    def as_error(self) -> InterruptError:
        return InterruptError(f"Ended by signal {self.code - 128}.", self.code)


@contextmanager
def signals_unwrapped() -> Iterator[None]:
    """Raise a signal as itself. One that lands in an import may come out as the cause of another error."""
    try:
        yield
    except Exception as error:
        causes: list[BaseException] = [error]
        while (cause := causes[-1].__cause__) and cause not in causes:
            if isinstance(cause, KeyboardInterrupt | Terminated):
                raise cause from None
            causes.append(cause)
        raise


class ToolError(Exception):
    """A tool's failure, worded for the model. It becomes an Observation and never ends a run."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest right spelling of `word`, or else the choices."""
    from difflib import get_close_matches

    choices = {choice.lower(): choice for choice in known}
    if nearest := get_close_matches(word.strip().lower(), choices, n=1):
        return f"Did you mean {choices[nearest[0]]!r}?"
    if not choices:
        return "There are none."
    return f"The choices are: {', '.join(choices.values())}."
