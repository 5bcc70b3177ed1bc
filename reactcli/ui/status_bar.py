"""The line below the input: the mode, the model, the context and the cost."""

from prompt_toolkit.formatted_text import StyleAndTextTuples

from reactcli.core.prices import format_cost
from reactcli.ui.chat import Chat
from reactcli.ui.context_meter import format_context_status
from reactcli.ui.plain import sanitize

_MODE_STYLES = {"plan": "bold ansicyan", "ask": "bold", "auto": "bold ansimagenta"}


def format_status_bar(chat: Chat) -> StyleAndTextTuples:
    mode = chat.agent.get_mode()
    model = chat.agent.connect().model
    width = chat.console.width
    name = sanitize(model.name)
    parts = [format_context_status(chat.context_tokens, model.window)]
    parts.append("cost unknown" if chat.cost is None else format_cost(chat.cost))
    if running := chat.agent.count_running_processes():
        parts.append(f"{running} running")
    tokens = f"{chat.usage.total:,} tokens"
    if len(" · ".join([mode, name, tokens, *parts])) < width - 1:
        parts.insert(1, tokens)
    totals = "".join(f" · {part}" for part in parts)
    name_width = max(width - len(f" {mode} · {totals}") - 1, 4)
    if len(name) > name_width:
        name = "…" + name[-(name_width - 1) :]
    return [("", " "), (_MODE_STYLES[mode], mode), ("dim", f" · {name}{totals}")]
