"""The values of the variables in one server's command or URL."""

import re

from reactcli.spec.settings import Settings
from reactcli.spec.targets import url_encoded

_SHORTEST_MASKED = 4  # a shorter value would also match parts of an error's own words


class Variables:
    """`granted` is the table's `env`. It comes first, as programs such as mcp-remote document it."""

    def __init__(self, settings: Settings, granted: dict[str, str]) -> None:
        self._settings, self._granted = settings, granted
        self._names: dict[str, str] = {}  # by each form of each value that was used

    def value_of(self, name: str) -> str:
        """Raises UsageError if it is not set."""
        value = self._granted[name] if name in self._granted else self._settings.expand(f"${{{name}}}")
        for form in (value, url_encoded(value)):
            self._settings.secrets.add_variable(name, form)
            if len(form) >= _SHORTEST_MASKED:
                self._names[form] = name
        return value

    def mask(self, text: str) -> str:
        """For errors. It also hides the values that are too short or too plain to be masked everywhere."""
        text = self._settings.mask(text)
        if not self._names:
            return text
        longest_first = sorted(self._names, key=len, reverse=True)
        return re.sub(
            "|".join(map(re.escape, longest_first)), lambda found: f"${{{self._names[found[0]]}}}", text
        )
