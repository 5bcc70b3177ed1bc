"""A script in the embedded engine's place."""

from reactcli import Agent
from reactcli.core.messages import Reply
from reactcli.models.embedded.engine import Engine


def scripted(monkeypatch, tools):
    """Asks a question of an engine that writes the given drafts. `grammars` holds what each was allowed."""
    agent = Agent("local", tools)

    def ask(question, *texts):
        waiting, ask.grammars, ask.requests = list(texts), [], []

        def reply(_, request):
            ask.grammars.append(request.grammar)
            ask.requests.append(request)
            yield from ()
            return Reply(waiting.pop(0))

        monkeypatch.setattr(Engine, "reply", reply)
        result = agent(question)
        assert not waiting
        return result

    return ask
