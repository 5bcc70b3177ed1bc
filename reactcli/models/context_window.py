"""A model's context window, from the user's setting, the price list or the model's own server."""

import threading

from reactcli.core.deadline import Deadline
from reactcli.core.errors import Warn, ignore_warning
from reactcli.core.price_list import ListedLimits, look_up_limits
from reactcli.models.window_probes import WindowProbe

# Below this size, a request fits practically any hosted model, so the slow price list is not loaded.
PRICE_LIST_MIN_TOKENS = 6000
# Below this size, it fits a self-hosted model too, so a server of an unknown kind is not asked.
SERVER_PROBE_MIN_TOKENS = 3000


class ContextWindow:
    """Reading `tokens` is free. It starts with what is configured, and `discover` consults the slow sources.

    The user's setting wins over the price list, but cannot exceed what a server reports.
    """

    def __init__(
        self,
        model: str = "",
        configured: int | None = None,
        default: int | None = None,
        ignores_price_tier: bool = False,
        probe: WindowProbe | None = None,
        truncates_silently: bool = False,
        warn: Warn = ignore_warning,
    ) -> None:
        self.truncates_silently = truncates_silently  # the server drops the input that does not fit
        self._model = model
        self._configured = configured
        self._default = default
        self._ignores_price_tier = ignores_price_tier
        self._probe = probe
        self._warn = warn
        self._listed: ListedLimits | None = None
        self._reported: int | None = None
        self._lock = threading.Lock()

    @property
    def tokens(self) -> int | None:
        """The size of the window as far as it is known."""
        if self._configured:
            return min(self._configured, self._reported or self._configured)
        return self._reported or (self._listed and self._listed.context_window) or self._default

    @property
    def usable_tokens(self) -> int | None:
        """The part of the window that a conversation may fill, which ends where the price per token rises."""
        tier = self._listed.price_tier if self._listed else None
        if not tier or self._ignores_price_tier or self._reported:
            return self.tokens
        return min(tier, self.tokens or tier)

    def discover(self, request_tokens: int, deadline: Deadline) -> None:
        """Consult the sources that could matter to a request of this size."""
        if request_tokens > PRICE_LIST_MIN_TOKENS:
            self.read_price_list()
        is_listed = self._listed and self._listed.context_window
        may_be_too_long = request_tokens > SERVER_PROBE_MIN_TOKENS and not is_listed
        if self._probe and (may_be_too_long or self._probe.is_recognised):
            self.ask_server(deadline)

    def read_price_list(self) -> None:
        if self._listed is None and self._model and not self._configured:
            self._listed = look_up_limits(self._model)

    def ask_server(self, deadline: Deadline) -> None:
        with self._lock:
            if not self._probe or self._reported:
                return
            self._reported = self._probe.read(deadline)
        if self._reported and self._configured and self._reported < self._configured:
            self._warn(
                f"The server runs {self._model} with a context of {self._reported:,} tokens, "
                f"so that is used instead of your {self._configured:,}. Raise it on the server."
            )
