"""The slash commands about the model, its prompt and its tools."""

import re

from reactcli.agent.provider_listing import list_reachable_models
from reactcli.core.deadline import Deadline
from reactcli.core.errors import UsageError, suggest
from reactcli.core.prices import format_cost
from reactcli.ui import panels, views
from reactcli.ui.chat import Chat
from reactcli.ui.context_meter import format_context_details
from reactcli.ui.plain import sanitize
from reactcli.ui.slash.registry import command

_EFFORT_LEVELS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


@command("/tools", "List the tools")
def _tools(chat: Chat, _: str) -> None:
    views.show_tools(chat.console, chat.agent.get_tools())


@command("/model [SPEC]", "Pick or name a model; takes --base-url URL")
def _model(chat: Chat, argument: str) -> None:
    if not argument and chat.is_interactive:
        chat.show_info(f"Model: {chat.agent.connect().model.name}")
        argument = _pick_model(chat) or ""
        if not argument:
            return
    if argument:
        old_vendor = chat.agent.connect().name.vendor
        old_spec = chat.agent.get_spec()
        chat.agent.switch_model(*_parse_model_argument(argument))
        had_provider_options = bool(old_spec.base_url or old_spec.options or old_spec.protocol != "auto")
        if chat.agent.connect().name.vendor != old_vendor and had_provider_options:
            chat.show_info(
                "Any earlier --base-url, --protocol and -o were for the last provider, and no longer apply."
            )
        chat.load_embedded_model()
        chat.update_totals()
    chat.show_info(f"Model: {chat.agent.connect().model.name}")


def _pick_model(chat: Chat) -> str | None:
    from reactcli.ui.pickers import search

    models = list_reachable_models(
        chat.agent.get_spec(), chat.agent.get_context().environment, chat.show_info
    )
    if not models:
        return None
    chat.show_info("Type to search, then ↑ ↓ Enter, or Esc.")
    return search(chat.console.file, "Switch to: ", [sanitize(model) for model in models])


def _parse_model_argument(argument: str) -> tuple[str, str | None]:
    """Return the model and the base URL, if any, from the argument of /model."""
    model, *urls = re.split(r"\s+--base-url(?:=|\s+)", argument)
    is_path = model.startswith("local:") and " -" not in model  # Only a path may contain spaces.
    has_extra_words = any(" " in part for part in urls) or (" " in model and not is_path)
    if has_extra_words or len(urls) > 1 or model.startswith("-"):
        raise UsageError("Write /model SPEC, or /model SPEC --base-url URL. It takes nothing else.")
    return model, "".join(urls).strip("\"'") or None


@command("/effort [LEVEL]", "Show or change how much the model thinks")
def _effort(chat: Chat, argument: str) -> None:
    level = argument.strip().lower()
    choices = (*_EFFORT_LEVELS, "default")
    if level and level not in choices:
        raise UsageError(f"There is no effort {argument!r}. {suggest(level, choices)}")
    if level:
        chat.agent.set_option("effort", None if level == "default" else level)
    effort = chat.agent.get_spec().options.get("effort", "the model's default")
    chat.show_info(
        f"Effort: {effort}" if level else f"Effort: {effort}. The levels are {', '.join(choices)}."
    )


@command("/system [FILE]", "Show or change the system prompt")
def _system(chat: Chat, name: str) -> None:
    if name:
        chat.agent.switch_system_prompt(name)
    chat.console.print(panels.make_panel("System prompt", chat.agent.get_spec().system, "blue"))


@command("/usage", "Show tokens, cost and how full the context is", alias="/cost")
def _usage(chat: Chat, _: str) -> None:
    window = chat.agent.connect().model.window
    window.read_price_list()
    window.ask_server(Deadline())
    usage = chat.usage
    cached = f"{usage.cache_read_tokens:,} cached, {usage.cached_share:.0%}"
    rows = [
        ("Input", f"{usage.input_tokens:,} tokens ({cached})"),
        ("Output", f"{usage.output_tokens:,} tokens"),
        ("Cost", format_cost(chat.cost)),
        ("Context", format_context_details(chat.agent.estimate_used_tokens(), window)),
    ]
    chat.console.print(panels.make_table(["", ""], rows))
