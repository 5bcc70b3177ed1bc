"""The `forex_conversion` tool, which gets its exchange rates from the Frankfurter API."""

import re
from decimal import Decimal

from reactcli.core.errors import ToolError
from reactcli.spec.config import WebToolConfig
from reactcli.tools.actions import action
from reactcli.tools.builtin import BuiltinContext

_FRANKFURTER_URL = "https://api.frankfurter.dev"


class Forex:
    def __init__(self, context: BuiltinContext[WebToolConfig]) -> None:
        self._base_url = (context.config.base_url or _FRANKFURTER_URL).rstrip("/")

    @action(parallel=True)
    def forex_conversion(self, amount: float, source: str, target: str) -> str:
        """Convert money between currencies, such as USD and EUR, at the latest rate."""
        source = source.strip().upper()
        target = target.strip().upper()
        if not re.fullmatch("[A-Z]{3} [A-Z]{3}", f"{source} {target}"):
            raise ToolError("Give each currency as its three-letter code, such as USD.")
        if source == target:
            return f"{amount:.15g} {source} = {amount:.15g} {target}"
        rate, date = self._fetch_rate(source, target)
        converted = Decimal(str(amount)) * rate
        formatted = f"{converted:.2f}" if abs(converted) >= 1 else f"{converted:.3g}"
        return f"{amount:.15g} {source} = {formatted} {target} (rate {float(rate):.6g} on {date})"

    def _fetch_rate(self, source: str, target: str) -> tuple[Decimal, str]:
        """Return the rate and its date. Falls back to API v1, which may be all a self-hosted server has."""
        from reactcli.tools.builtin.web import request_json

        no_rate_message = f"There is no rate from {source} to {target}."
        root = re.sub("/v[12]$", "", self._base_url)
        status_messages = {404: no_rate_message, 422: no_rate_message}
        if not self._base_url.endswith("/v1"):
            try:
                reply = request_json(f"{root}/v2/rate/{source}/{target}", status_messages=status_messages)
                if "rate" in reply:
                    return Decimal(str(reply["rate"])), reply["date"]
            except ToolError as error:
                if str(error) != no_rate_message or root == _FRANKFURTER_URL:
                    raise
        reply = request_json(
            f"{root}/v1/latest", params={"base": source, "symbols": target}, status_messages=status_messages
        )
        if target not in reply.get("rates", {}):
            raise ToolError(no_rate_message)
        return Decimal(str(reply["rates"][target])) / Decimal(str(reply.get("amount", 1))), reply["date"]
