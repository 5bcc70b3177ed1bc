"""The slash commands that go back in the conversation."""

import os
from contextlib import closing

from reactcli.core.errors import UsageError
from reactcli.core.plurals import format_count
from reactcli.guard.snapshots.undo import iter_undo_steps
from reactcli.history.fork import fork
from reactcli.media.file_blocks import strip_files
from reactcli.ui import changes, views
from reactcli.ui.chat import Chat
from reactcli.ui.slash.registry import command


@command("/rewind [N]", "Go back to before an earlier question, with or without its files")
def _rewind(chat: Chat, argument: str) -> None:
    conversation = chat.agent.get_conversation()
    total = len(conversation.questions)
    if not total:
        raise UsageError("There is no question to go back to.")
    number = argument or _pick_question(chat)
    if number is None:
        return
    if not (number.isascii() and number.isdecimal() and len(number) < 10 and 1 <= int(number) <= total):
        raise UsageError(f"Write /rewind N, where N is from 1 to {total}.")
    resume_hint = _save_branch(chat)
    count = total - int(number) + 1
    question = chat.agent.undo_questions(count)
    chat.begin_conversation()
    chat.show_info(f"Took back {format_count(count, 'question')}. {resume_hint}".strip())
    chat.prefill(strip_files(question.message.text))
    _offer_to_restore_files(chat, question.position, "they" if count > 1 else "it")


def _pick_question(chat: Chat) -> str | None:
    if not chat.is_interactive:
        raise UsageError("Write /rewind N to go back to before the Nth question.")
    from reactcli.ui.pickers import pick

    labels = {
        str(number): views.format_one_line(strip_files(question.message.text), chat.console.width - 12)
        for number, question in enumerate(chat.agent.get_conversation().questions, 1)
    }
    return pick(chat.console.file, "Go back to before which? (↑ ↓ Enter, or Esc)", labels, str(len(labels)))


def _save_branch(chat: Chat) -> str:
    """Copy the conversation as it is now, so that it can still be continued. Return a line that says so."""
    if not chat.agent.get_conversation().is_saved:
        return ""
    copy = fork(chat.agent.get_conversation(), mask=chat.agent.mask)
    earlier = copy.stat().st_mtime - 1  # `-c` takes the newest file, which must not be the copy
    os.utime(copy, (earlier, earlier))
    return f"/resume {copy.stem} continues the abandoned branch."


@command("/undo [files]", "Undo the last question, or only its changes to files")
def _undo(chat: Chat, argument: str) -> None:
    if argument == "files":
        changes.undo_last(chat.require_saved_id(), chat.show_info, chat.show_error, confirm=chat.confirm)
        return
    if argument:
        raise UsageError("Write /undo, or /undo files.")
    question = chat.agent.undo_questions()
    chat.update_totals()
    chat.show_info("Undid the last question.")
    _offer_to_restore_files(chat, question.position, "it")


def _offer_to_restore_files(chat: Chat, position: int, pronoun: str) -> None:
    """Offer to undo the changes of the question at `position`, and of every later one."""
    conversation_id = chat.agent.get_conversation().id or ""
    paths = sorted({path for step in iter_undo_steps(conversation_id, position) for path in step.paths})
    if not paths:
        chat.show_info("What the tools did is not undone.")
        return
    question = f"Also restore the files that {pronoun} changed ({changes.format_paths(paths)})?"
    if not (chat.confirm and chat.confirm(question)):
        chat.show_info("What the tools did is not undone. /undo files restores the files of one question.")
        return
    is_forced = False
    with closing(iter_undo_steps(conversation_id, position)) as steps:
        for step in steps:
            has_moved_head = bool(step.find_moved_heads())
            changes.undo(step, chat.show_info, chat.show_error, is_forced, chat.confirm)
            if step.changes.left is None:  # the user has said no, because git's HEAD has moved
                return
            is_forced = is_forced or has_moved_head


@command("/retry", "Ask the last question again")
def _retry(chat: Chat, _: str) -> int:
    question = chat.last_asked
    asked = chat.agent.get_conversation().questions
    if asked and question in (None, asked[-1].message):  # a refused question is already undone
        question = chat.agent.undo_questions().message
    if question is None:
        raise UsageError("There is no question to ask again.")
    return chat.ask(question)
