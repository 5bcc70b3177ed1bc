"""What a conversation has used so far, by its records."""

from reactcli.core.messages import Reply, Usage
from reactcli.history.conversation import Conversation, Delegated, Setup, Summary
from reactcli.spec.spec import AgentSpec


def usage_by_model(conversation: Conversation, spec: AgentSpec) -> dict[str, Usage]:
    """The journal does not name a sub-agent's model, so that is taken from the spec."""
    totals: dict[str, Usage] = {}
    current = spec.model or ""
    for record in conversation.records:
        if isinstance(record, Setup):
            current = record.model
        model, agent = current, spec
        while isinstance(record, Delegated):
            if record.tool in agent.sub_agents:
                agent = agent.sub_agents[record.tool]
                model = agent.model or model
            record = record.record
        if isinstance(record, Reply | Summary):
            totals[model] = totals.get(model, Usage()) + record.usage
    return totals
