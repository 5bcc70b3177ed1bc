"""Exchange rates from Frankfurter."""

import re
from decimal import Decimal

from reactcli.core.errors import ToolError
from reactcli.spec.format import WebTool
from reactcli.tools.actions import action
from reactcli.tools.builtin import Supplies

_FRANKFURTER = "https://api.frankfurter.dev"


class Forex:
    def __init__(self, supplies: Supplies[WebTool]) -> None:
        self._base_url = (supplies.keys.base_url or _FRANKFURTER).rstrip("/")

    @action(parallel=True)
    def forex_conversion(self, amount: float, source: str, target: str) -> str:
        """Convert money between currencies, such as USD and EUR, at the latest rate."""
        source, target = source.strip().upper(), target.strip().upper()
        if not re.fullmatch("[A-Z]{3} [A-Z]{3}", f"{source} {target}"):
            raise ToolError("Give each currency as its three-letter code, such as USD.")
        if source == target:
            return f"{amount:.15g} {source} = {amount:.15g} {target}"
        rate, date = self._rate(source, target)
        converted = Decimal(str(amount)) * rate
        shown = f"{converted:.2f}" if abs(converted) >= 1 else f"{converted:.3g}"
        return f"{amount:.15g} {source} = {shown} {target} (rate {float(rate):.6g} on {date})"

    def _rate(self, source: str, target: str) -> tuple[Decimal, str]:
        """With its date. A server of the user's own may have only the first version of the API."""
        from reactcli.tools.builtin.web import request_json

        unknown = f"There is no rate from {source} to {target}."
        root, explain = re.sub("/v[12]$", "", self._base_url), {404: unknown, 422: unknown}
        if not self._base_url.endswith("/v1"):
            try:
                reply = request_json(f"{root}/v2/rate/{source}/{target}", explain=explain)
                if "rate" in reply:
                    return Decimal(str(reply["rate"])), reply["date"]
            except ToolError as error:
                if str(error) != unknown or root == _FRANKFURTER:
                    raise
        reply = request_json(f"{root}/v1/latest", params={"base": source, "symbols": target}, explain=explain)
        if target not in reply.get("rates", {}):
            raise ToolError(unknown)
        return Decimal(str(reply["rates"][target])) / Decimal(str(reply.get("amount", 1))), reply["date"]
