"""The `get_current_date` tool."""

from datetime import UTC, datetime

from reactcli.core.errors import ToolError, suggest
from reactcli.tools.actions import action


@action(parallel=True)
def get_current_date(timezone: str = "") -> str:
    """Give today's date and the time, here or in a time zone such as Asia/Tokyo."""
    now = datetime.now(UTC).astimezone()
    wanted = timezone.strip().replace(" ", "_").lower()
    if wanted not in ("", "local", "here"):
        from zoneinfo import ZoneInfo, available_timezones

        zones = sorted(available_timezones(), key=len)
        name = next(
            (zone for zone in zones if wanted in (zone.lower(), zone.lower().rpartition("/")[2])), None
        )
        if name is None:
            hint = suggest(timezone, zones)
            if not hint.endswith("?"):  # There is no close match, and the list of all zones is too long.
                hint = "Write Area/City."
            raise ToolError(f"Unknown time zone {timezone!r}. {hint}")
        now = now.astimezone(ZoneInfo(name))
    return f"{now:%A, %Y-%m-%d %H:%M %Z (UTC%z)}"
