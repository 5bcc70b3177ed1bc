"""Exchange rates from Frankfurter."""

import re
from decimal import Decimal

from reactcli.core.errors import ToolError
from reactcli.spec.format import WebTool
from reactcli.tools.actions import action
from reactcli.tools.builtin import Supplies


class Forex:
    def __init__(self, supplies: Supplies[WebTool]) -> None:
        self._base_url = (supplies.keys.base_url or "https://api.frankfurter.dev").rstrip("/")

    @action(parallel=True)
    def forex_conversion(self, amount: float, source: str, target: str) -> str:
        """Convert money between currencies, such as USD and EUR, at the latest rate."""
        from reactcli.tools.builtin.web import request_json

        source, target = source.strip().upper(), target.strip().upper()
        if not re.fullmatch("[A-Z]{3} [A-Z]{3}", f"{source} {target}"):
            raise ToolError("Give each currency as its three-letter code, such as USD.")
        if source == target:
            return f"{amount:.15g} {source} = {amount:.15g} {target}"
        unknown = f"There is no rate from {source} to {target}."
        reply = request_json(
            f"{self._base_url.removesuffix('/v1')}/v1/latest",
            params={"base": source, "symbols": target},
            explain={404: unknown, 422: unknown},
        )
        if target not in reply.get("rates", {}):
            raise ToolError(unknown)
        rate = Decimal(str(reply["rates"][target])) / Decimal(str(reply.get("amount", 1)))
        converted = Decimal(str(amount)) * rate
        shown = f"{converted:.2f}" if abs(converted) >= 1 else f"{converted:.3g}"
        return f"{amount:.15g} {source} = {shown} {target} (rate {float(rate):.6g} on {reply['date']})"
