"""Adds each of a model's requests to the usage ledger."""

from dataclasses import dataclass

from reactcli.core.errors import Warn
from reactcli.core.prices import Pricing
from reactcli.history import ledger
from reactcli.models.base import Provider, ReplyStream, Request


@dataclass(frozen=True)
class UsageRecordingProvider:
    provider: Provider
    pricing: Pricing
    agent: str
    warn: Warn

    def reply(self, request: Request) -> ReplyStream:
        reply = yield from self.provider.reply(request)
        ledger.append(self.agent, self.pricing.charge_reply(reply), self.warn)
        return reply
