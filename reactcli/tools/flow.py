"""Which tool may follow which."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from reactcli.core.errors import UsageError, suggest

Choice = str | Sequence[str] | None


@dataclass(frozen=True)
class Next:
    """What may happen next: a call to one of `tools` (None is any), or unless `forced` an answer."""

    tools: tuple[str, ...] | None = None
    forced: bool = False

    @classmethod
    def of(cls, choice: Choice) -> "Next":
        return cls((choice,), forced=True) if isinstance(choice, str) else cls(tuple(choice or ()))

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
    start: Next = Next()
    after: Mapping[str, Next] = field(default_factory=dict)

    @classmethod
    def of(cls, start: Choice, after: Mapping[str, Choice] | None) -> "Flow":
        steps = {tool: Next.of(choice) for tool, choice in (after or {}).items()}
        return cls(Next() if start is None else Next.of(start), steps)

    def following(self, tool: str) -> Next:
        return self.after.get(tool, self.start)

    @property
    def names(self) -> set[str]:
        steps = (self.start, *self.after.values())
        return {*self.after, *(name for step in steps for name in step.tools or ())}

    def check_names(self, known: Collection[str], where: str) -> None:
        for key, step in {"start": self.start, **{f"after.{k}": v for k, v in self.after.items()}}.items():
            for name in [*key.split(".", 1)[1:], *(step.tools or ())]:
                if name not in known:
                    raise UsageError(
                        f"{where}flow.{key} names the unknown tool {name!r}. {suggest(str(name), known)}"
                    )

    def describe(self) -> list[str]:
        if self == Flow():
            return []
        return [
            f"At the start: {self.start}",
            *(f"After {tool}: {step}" for tool, step in self.after.items()),
        ]
