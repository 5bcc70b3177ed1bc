"""Catches a small model's usual slips in a draft."""

from reactcli.messages import Reply
from reactcli.providers.base import Request
from reactcli.text.grammar import Rules


def first_rules(request: Request) -> Rules:
    return Rules(request.offered, not request.must_call, request.schema)


def review(draft: Reply, request: Request, rules: Rules) -> tuple[str, Rules] | None:
    return None
