"""A real pseudo-terminal, and the screen that a person would see in it."""

import os
from contextlib import suppress

import pexpect
import pyte

from tests.support.command import wait_until


class Terminal:
    def __init__(self, command, columns=80, rows=24, env=None):
        self.raw = ""
        self.screen = pyte.HistoryScreen(columns, rows, history=10_000)
        self._stream = pyte.Stream(self.screen)
        self.child = pexpect.spawn(
            "bash",
            ["-c", command],
            env=os.environ | {"TERM": "xterm-256color"} | (env or {}),
            dimensions=(rows, columns),
            encoding="utf-8",
            codec_errors="replace",  # Ctrl-C makes the kernel drop pending output, even inside a character
        )
        self.screen.write_process_input = self.child.send  # answers requests for the cursor's position
        self.child.delaybeforesend = None

    @property
    def text(self):
        """The scrollback and the screen."""
        with suppress(pexpect.TIMEOUT, pexpect.EOF):
            while True:
                self.raw += (data := self.child.read_nonblocking(65536, 0.02))
                self._stream.feed(data)
        past = ["".join(row[x].data for x in range(self.screen.columns)) for row in self.screen.history.top]
        return "\n".join(line.rstrip() for line in [*past, *self.screen.display]).rstrip()

    def expect(self, text, times=1):
        wait_until(lambda: self.text.count(text) >= times, lambda: f"No {text!r} in:\n{self.text}")

    def at_prompt(self):
        wait_until(
            lambda: self.text and self.screen.display[self.screen.cursor.y].strip() == ">", lambda: self.text
        )

    def send(self, keys):
        self.child.send(keys)

    def enter(self, line, until=None):
        """Type a line at the prompt, and wait for the next prompt."""
        self.at_prompt()
        self.send(f"{line}\r")
        if until:
            self.expect(until)
            self.at_prompt()

    def exit_code(self):
        wait_until(lambda: self.text is not None and not self.child.isalive(), lambda: self.text)
        return self.child.exitstatus
