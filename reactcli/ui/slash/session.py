"""The slash commands about the mode, the rules, the background processes and the clipboard."""

from reactcli.core.errors import ToolError, UsageError
from reactcli.guard.modes import MODE_SUMMARIES, parse_mode
from reactcli.history.records import End
from reactcli.spec.saved_rules import get_rules_file
from reactcli.ui import clipboard, panels
from reactcli.ui.chat import Chat
from reactcli.ui.plain import sanitize
from reactcli.ui.slash.registry import command


@command("/mode [plan|ask|auto]", "Show or change what runs without asking")
def _mode(chat: Chat, argument: str) -> None:
    if argument:
        chat.agent.set_mode(parse_mode(argument.lower()))
    mode = chat.agent.get_mode()
    chat.show_info(f"Mode: {mode}. {MODE_SUMMARIES[mode]}")
    if not argument:
        others = [(f"/mode {other}", summary) for other, summary in MODE_SUMMARIES.items() if other != mode]
        chat.console.print(panels.make_table(["", ""], others))


@command("/rules", "List the calls that run without approval")
def _rules(chat: Chat, _: str) -> None:
    rules = chat.agent.get_tools().list_allow_rules()
    chat.show_info("\n".join(map(str, rules)) or "There are no allow rules.")
    if get_rules_file().exists():
        chat.show_info(f"To remove a rule that is saved for this project, edit {get_rules_file()}")


@command("/ps [stop ID]", "List the background processes, or stop one")
def _ps(chat: Chat, argument: str) -> None:
    processes = chat.agent.get_processes()
    match argument.split():
        case ["stop", process_id]:
            try:
                processes.find(process_id).stop()
            except ToolError as error:
                raise UsageError(str(error)) from None
        case [_, *_]:
            raise UsageError("Write /ps, or /ps stop ID.")
    rows = [
        (process_id, process.state, "yes" if process.is_sandboxed else "no", chat.agent.mask(process.line))
        for process_id, process in processes.by_id.items()
    ]
    if rows:
        chat.console.print(panels.make_table(["Id", "State", "Sandbox", "Command"], rows))
    else:
        chat.show_info("There are no background processes.")


@command("/copy [code]", "Copy the last answer, or its last code block")
def _copy(chat: Chat, argument: str) -> None:
    if argument not in ("", "code"):
        raise UsageError("Write /copy, or /copy code.")
    text = _find_last_answer(chat)
    if argument:
        from reactcli.ui.markdown import find_code_blocks

        blocks = find_code_blocks(text)
        if not blocks:
            raise UsageError("The last answer has no code block.")
        text = blocks[-1]
    text = sanitize(text)  # a control character could end the paste early, and have the rest run
    if clipboard.copy_with_program(text):
        chat.show_info(f"Copied {len(text):,} characters.")
    elif chat.console.is_terminal:
        clipboard.copy_with_terminal(text, chat.console.file)
        chat.show_info(
            f"Sent {len(text):,} characters to the terminal's clipboard, if it allows that (OSC 52)."
        )
    else:
        raise UsageError("There is no clipboard program and no terminal to copy to.")


def _find_last_answer(chat: Chat) -> str:
    conversation = chat.agent.get_conversation()
    for question in reversed(conversation.questions):
        for record in reversed(conversation.get_question_records(question.position)):
            if isinstance(record, End) and record.answer is not None:
                return record.answer
    raise UsageError("There is no answer to copy yet.")
