"""Describes how full the context window is, for the status bar and /usage."""

from reactcli.models.context_window import ContextWindow

_BAR_WIDTH = 20


def format_context_status(used_tokens: int, window: ContextWindow) -> str:
    if not window.usable_tokens:
        return f"context {_abbreviate(used_tokens)}"
    return f"context {used_tokens / window.usable_tokens:.0%} of {_abbreviate(window.usable_tokens)}"


def format_context_details(used_tokens: int, window: ContextWindow) -> str:
    usable = window.usable_tokens
    if not usable:
        return f"{used_tokens:,} tokens, in a window of unknown size"
    share = used_tokens / usable
    filled = min(round(share * _BAR_WIDTH), _BAR_WIDTH)
    lines = [
        f"{used_tokens:,} of {usable:,} tokens ({share:.0%})",
        "█" * filled + "░" * (_BAR_WIDTH - filled),
    ]
    if window.tokens and window.tokens > usable:
        lines.append(
            f"The window has {window.tokens:,} tokens, but the price rises above {usable:,}. "
            'To use it all, set context = "full" for the model in tools.toml.'
        )
    return "\n".join(lines)


def _abbreviate(tokens: int) -> str:
    if tokens >= 1_000_000:
        return f"{tokens / 1e6:.3g}M"
    return f"{tokens / 1000:.0f}k" if tokens >= 1000 else str(tokens)
