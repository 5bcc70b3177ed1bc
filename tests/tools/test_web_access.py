"""When the bundled agents offer the web tools, and what those need while the sandbox has no network."""

import pytest

from tests.support.command import run, write
from tests.support.model import call, results_in, tools_in
from tests.support.server import Response


@pytest.mark.parametrize("variable", ["TAVILY_API_KEY", "BRAVE_API_KEY", "SEARXNG_URL", None])
def test_the_bundled_tools_offer_web_search_only_if_it_is_set_up(model, variable):
    done = run("ask", "Hi", env={variable: "http://127.0.0.1:1"} if variable else {})
    assert ("web_search" in tools_in(model.requests[0])) == bool(variable) and "web_search" not in done.stderr


def test_an_agent_with_its_own_tools_gains_no_web_search(model):
    run(
        "ask",
        "-t",
        write("tools.toml", "[tools.calculate]\n"),
        "Hi",
        env={"TAVILY_API_KEY": "tvly-0123456789"},
    )
    run("ask", "-a", "code", "Hi", env={"TAVILY_API_KEY": "tvly-0123456789"})
    assert "web_search" not in str(list(map(tools_in, model.requests)))


def test_an_untrusted_search_address_is_not_used_and_blocks_nothing(model):
    write(".env", "SEARXNG_URL=http://127.0.0.1:1\n")
    run("ask", "--deny", "web_search", "Hi")
    run("ask", "Hi")
    assert "web_search" not in tools_in(model.requests[1])


def test_the_code_agent_asks_before_it_fetches(model):
    model.script(call("fetch_url", url="http://127.0.0.1:1/"), "ok")
    assert "--allow fetch_url" in run("ask", "-a", "code", "Hi", code=7).stderr


@pytest.fixture
def web(serve, requires_sandbox):
    server = serve(lambda _: Response({"results": []}))
    tables = "".join(f'[tools.{name}]\nbase_url = "{server.url}"\n' for name in ("fetch_url", "web_search"))
    write("tools.toml", tables)
    return server


@pytest.mark.parametrize("step", [call("fetch_url", url="/page"), call("web_search", query="secret")])
@pytest.mark.parametrize(
    ("flags", "is_run"),
    [
        ([], False),
        (["--yes"], False),
        (["--allow", "*"], False),
        (["--allow", "*_*"], False),
        (["--allow", "fetch_url(127.0.0.1)", "--allow", "web_search"], True),
    ],
)
def test_without_a_network_only_a_rule_that_names_the_tool_grants_it(model, web, step, flags, is_run):
    model.script(step, "ok")
    done = run("ask", "-t", "tools.toml", "--sandbox", *flags, "Hi", code=0 if is_run else 7)
    assert bool(web.received) == is_run
    assert is_run or f"--allow {step.calls[0][0]}" in done.stderr


def test_a_person_grants_it_and_a_hook_does_not(agent, model, web):
    model.script(call("web_search", query="a"), "ok", call("web_search", query="b"), "ok")
    assert agent("tools.toml", sandbox=True, hooks={"before_call": lambda: True})("Hi").exit_code == 7
    assert agent("tools.toml", sandbox=True, approve=lambda *_: True)("Hi").exit_code == 0
    assert [request.query["q"] for request in web.received] == ["b"]


def test_a_sandbox_with_a_network_changes_nothing(model, web):
    model.script(call("fetch_url", url="/page"), call("web_search", query="a"), "ok")
    write("agent.toml", 'extends = "./tools.toml"\nsandbox = { network = true }\n')
    run("ask", "-t", "agent.toml", "--yes", "Hi")
    assert len(web.received) == 2


def test_yes_does_not_let_a_redirect_leave_the_allowed_host(model, web):
    web.respond = lambda _: Response(b"", 302, headers={"location": f"http://localhost:{web.server_port}/"})
    model.script(call("fetch_url", url="/page"), "ok")
    run("ask", "-t", "tools.toml", "--sandbox", "--yes", "--allow", "fetch_url(127.0.0.1)", "Hi")
    assert "needs a call of its own" in results_in(model.requests[-1])[0] and len(web.received) == 1
