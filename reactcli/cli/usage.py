"""`reactcli usage`."""

import re
import sys
import time
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from reactcli.cli.flags import JsonFlag
from reactcli.core.errors import UsageError

if TYPE_CHECKING:
    from reactcli.history.usage_totals import Totals

_SECONDS_PER_UNIT = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def usage(
    since: Annotated[
        str | None,
        typer.Option(metavar="WHEN", help="Only requests since then, as in 12h, 7d, 4w or 2027-01-31."),
    ] = None,
    by: Annotated[
        Literal["day", "agent", "model"], typer.Option(metavar="NAME", help="Group by day, agent or model.")
    ] = "day",
    as_json: JsonFlag = False,
) -> int:
    """Total the requests, tokens and cost of every run, including unsaved ones."""
    from reactcli.history.usage_totals import Totals, compute_totals
    from reactcli.ui.plain import stdout, warn

    groups = compute_totals(0.0 if since is None else _parse_since(since), by, warn)
    total = Totals()
    for totals in groups.values():
        total.add(totals)
    if as_json:
        rows = [{by: name, **totals.to_dict()} for name, totals in groups.items()]
        stdout().json({**total.to_dict(), "groups": rows})
    elif groups:
        _show_table(by, groups, total)
    else:
        warn("No requests in that time." if since else "No requests yet.")
    return 0


def _parse_since(text: str) -> float:
    """Return the timestamp for a duration before now, or for a date. A date is in local time."""
    if match := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", text.strip()):
        return max(time.time() - float(match[1]) * _SECONDS_PER_UNIT[match[2]], 0.0)
    try:
        return max(datetime.fromisoformat(text.strip()).timestamp(), 0.0)
    except (ValueError, OverflowError):
        raise UsageError(
            f"--since takes a duration such as 12h, 7d or 4w, or a date such as 2027-01-31, not {text!r}."
        ) from None


def _show_table(by: str, groups: "dict[str, Totals]", total: "Totals") -> None:
    from reactcli.core.plurals import format_count
    from reactcli.ui import panels

    rows = [[name, *_format_cells(totals)] for name, totals in [*groups.items(), ("Total", total)]]
    table = panels.make_table([by.capitalize(), "Requests", "Input", "Cached", "Output", "Cost"], rows, 0)
    for column in table.columns[1:]:
        column.justify = "right"
        column.no_wrap = True
    console = panels.make_console(sys.stdout)
    console.print(table)
    if total.unpriced_requests:
        console.print(f"The price of {format_count(total.unpriced_requests, 'request')} is unknown.")


def _format_cells(totals: "Totals") -> list[str]:
    from reactcli.core.prices import format_cost

    cost = format_cost(totals.cost)
    if totals.unpriced_requests and totals.known_cost:
        cost = f"over {format_cost(totals.known_cost)}"
    usage = totals.usage
    return [
        f"{totals.requests:,}",
        f"{usage.input_tokens:,}",
        f"{usage.cached_share:.0%}",
        f"{usage.output_tokens:,}",
        cost,
    ]
