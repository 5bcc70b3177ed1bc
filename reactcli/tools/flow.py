"""The `[flow]` table: which tools the model may call first, and which after each tool."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from reactcli.core.errors import UsageError, suggest

# A step as the user writes it. A single name forces that tool, and a list allows those tools or an answer.
StepChoice = str | Sequence[str] | None


@dataclass(frozen=True)
class NextStep:
    """What the model may do in its next step."""

    tools: tuple[str, ...] | None = None  # None allows any tool.
    forced: bool = False  # The model must call a tool and may not answer.

    @classmethod
    def from_choice(cls, choice: StepChoice) -> "NextStep":
        if isinstance(choice, str):
            return cls((choice,), forced=True)
        return cls(tuple(choice or ()))

    def allows(self, tool: str) -> bool:
        return self.tools is None or tool in self.tools

    def __str__(self) -> str:
        if self.tools is None:
            return "any tool, or an answer"
        if self.forced:
            return f"only {self.tools[0]}"
        return f"{', '.join(self.tools)}, or an answer" if self.tools else "only an answer"


@dataclass(frozen=True)
class Flow:
    start: NextStep = NextStep()
    after: Mapping[str, NextStep] = field(default_factory=dict)

    @classmethod
    def from_config(cls, start: StepChoice, after: Mapping[str, StepChoice] | None) -> "Flow":
        steps = {tool: NextStep.from_choice(choice) for tool, choice in (after or {}).items()}
        return cls(NextStep() if start is None else NextStep.from_choice(start), steps)

    def get_next_step(self, tool: str) -> NextStep:
        """Return what is allowed after a call to `tool`. A tool with no entry leads back to the start."""
        return self.after.get(tool, self.start)

    @property
    def tool_names(self) -> set[str]:
        """The names of all tools that the flow mentions."""
        steps = (self.start, *self.after.values())
        return {*self.after, *(name for step in steps for name in step.tools or ())}

    def check_names(self, known: Collection[str], error_prefix: str) -> None:
        """Raise UsageError if the flow names a tool that is not in `known`."""
        names_by_key = {"start": list(self.start.tools or ())}
        for tool, step in self.after.items():
            names_by_key[f"after.{tool}"] = [str(tool), *(step.tools or ())]
        for key, names in names_by_key.items():
            for name in names:
                if name not in known:
                    hint = suggest(str(name), known)
                    raise UsageError(f"{error_prefix}flow.{key} names the unknown tool {name!r}. {hint}")

    def describe(self) -> list[str]:
        """Return a line of text for each step, or no lines if the flow is the default."""
        if self == Flow():
            return []
        return [
            f"At the start: {self.start}",
            *(f"After {tool}: {step}" for tool, step in self.after.items()),
        ]
