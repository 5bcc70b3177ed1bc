"""The environment variables of a command that a tool or a hook starts."""

from dataclasses import dataclass, field

from reactcli.guard.secrets import sanitize_environment


@dataclass(frozen=True)
class ChildEnvironment:
    inherited: dict[str, str]
    granted: dict[str, str] = field(default_factory=dict)  # listed in `env`, so even the sandbox passes them

    def build(self, is_sandboxed: bool) -> dict[str, str]:
        inherited = sanitize_environment(self.inherited) if is_sandboxed else self.inherited
        return inherited | self.granted
