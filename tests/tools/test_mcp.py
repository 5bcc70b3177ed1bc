"""Well-behaved MCP servers: tools, results, instructions, resources, prompts and elicitation."""

import base64
import io
import json
import os
import re
import signal
from pathlib import Path

import pytest
from PIL import Image

from reactcli import ReactError
from tests.support.command import finish, is_gone, pid_in, run, shell, start, wait_until, write
from tests.support.mcp_helpers import server_table, start_http_server
from tests.support.model import FakeReply, call, results_in
from tests.support.server import Response, free_port

FULL_SERVER = server_table("shop", "full_server")


def labelled_table(label):
    return server_table(label, "mcp_server", label)


def test_the_official_time_and_git_servers(load):
    shell("git init -q . && touch unseen.txt")
    use = load(
        '[tools.time]\nmcp = ["mcp-server-time"]\n'
        '[tools.git]\nmcp = ["mcp-server-git"]\nonly = ["git_status"]'
    )
    assert use.names == ["time_get_current_time", "time_convert_time", "git_status"]
    assert "+09:00" in use("time_get_current_time", timezone="Asia/Tokyo").text
    assert "unseen.txt" in use("git_status", repo_path=".").text
    assert not use("time_get_current_time", timezone="Nowhere").ok


def test_names_paging_limits_and_a_server_that_dies(load):
    use = load(f"{labelled_table('alpha')}timeout = 3\n{labelled_table('beta')}")
    assert len(set(use.names)) == 12 and all(re.fullmatch(r"[\w-]{1,64}", name) for name in use.names)
    routed = {use(name).text for name in use.names if "notes" in name}
    assert routed == {f"{label} notes{mark}find" for label in ("alpha", "beta") for mark in "./"}
    assert "Timed out" in use("alpha_nap").text
    assert len(use("beta_flood").text) <= 20_000
    assert not use("beta_die").ok and use("alpha_notes_find").ok


@pytest.mark.parametrize(("transport", "path"), [("streamable-http", "mcp"), ("sse", "sse")])
def test_over_http_a_large_result_arrives_and_the_client_reconnects(cleanup, load, transport, path):
    port = free_port()
    server = start_http_server(cleanup, "full_server", transport, port=port)
    use = load(f'[tools.shop]\nmcp = "http://127.0.0.1:{port}/{path}"')
    large = use("shop_large")
    assert large.text.startswith("first x") and large.text.endswith("x last")
    assert large.attachments[0].size == 600_011
    assert "The MCP server failed" in use("shop_die").text
    server.wait()
    assert "The MCP server failed" in use("shop_stock", item="fig").text
    start_http_server(cleanup, "full_server", transport, port=port)
    assert json.loads(use("shop_stock", item="fig").text) == {"item": "fig", "left": 12}
    assert not Path(os.environ["REACTCLI_HOME"], "oauth").exists()


def test_every_kind_of_content(load):
    use, picture = load(server_table("raw", "raw_server")), io.BytesIO()
    Image.new("RGB", (4, 4)).save(picture, "PNG")
    image = {"type": "image", "data": base64.b64encode(picture.getvalue()).decode(), "mimeType": "image/png"}
    blocks = [
        {"type": "text", "text": "plain"},
        image,
        {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"},
        {"type": "resource_link", "uri": "notes://a", "name": "a"},
        {"type": "resource", "resource": {"uri": "notes://b", "text": "embedded"}},
        {"type": "resource", "resource": {"uri": "notes://c", "blob": base64.b64encode(b"bytes").decode()}},
    ]
    result = use("raw_echo", result={"content": blocks, "structuredContent": {"content": [image]}})
    lines = result.text.split("\n")
    assert lines.pop(1) == result.attachments[0].marker and result.attachments[0].is_image
    assert lines == ["plain", "[audio: not shown]", "[resource_link: notes://a]", "embedded", "bytes"]


@pytest.mark.parametrize(
    ("texts", "data", "expected"),
    [
        (["2 found"], {"rows": [1, 2]}, '2 found\n{"rows": [1, 2]}'),
        ([], {"rows": []}, '{"rows": []}'),
        (['{\n "a": 1}'], {"a": 1}, '{\n "a": 1}'),
        (["seven"], {"result": "seven"}, "seven"),
        (["1", "2"], {"result": [1, 2]}, "1\n2"),
        (["Yes."], {"answer": "Yes.", "id": 4}, 'Yes.\n{"id": 4}'),
    ],
)
def test_structured_content_reaches_the_model_once(load, texts, data, expected):
    result = {"content": [{"type": "text", "text": text} for text in texts], "structuredContent": data}
    assert load(server_table("raw", "raw_server"))("raw_echo", result=result).text == expected


def test_servers_start_concurrently(load):
    """No server answers until all three are running."""
    use = load("".join(server_table(name, "raw_server", "together") for name in "abc"))
    assert [name for name in use.names if "echo" in name] == ["a_echo", "b_echo", "c_echo"]


def test_instructions_are_added_to_the_prompt_and_env_reaches_the_server(model):
    write(".env", "SHOP_TOKEN=t0ps3cret-value")
    write("tools.toml", server_table("raw", "raw_server") + 'env = { NOTE = "Use echo with ${SHOP_TOKEN}." }')
    assert "NOTE=Use echo with ${SHOP_TOKEN}" in run("trust", stdin="").stdout
    run("ask", "hi")
    assert "begin with raw_:\nUse echo with [key hidden]." in model.requests[0]["messages"][0]["content"]


def test_a_new_tool_is_offered_from_the_next_question_under_the_tables_rules(model, agent):
    shop = agent(write("tools.toml", f'{FULL_SERVER}allow = ["grow", "*r*"]\ndeny = ["d*"]'))
    model.script(
        call("shop_grow"), "Grown.", FakeReply(calls=[("shop_fresh", {}), ("shop_drop_all", {})]), "Done."
    )
    shop("grow")
    assert "shop_fresh" not in model.last
    assert shop("again").denied == ["shop_drop_all"]
    assert results_in(model.requests[-1])[1] == "new here"


def test_a_read_only_hint_is_shown_but_approval_is_still_needed(model, terminal):
    write("tools.toml", FULL_SERVER)
    listed = {tool["name"]: tool for tool in run("tools", "list", "-t", "tools.toml", "--json").json["tools"]}
    assert [listed["shop_stock"][key] for key in ("read_only_hint", "approve")] == [True, "ask"]
    assert not listed["shop_grow"]["read_only_hint"]
    model.script(call("shop_stock", item="fig"), "No.")
    screen = terminal("reactcli ask -t tools.toml go")
    screen.expect("Run shop_stock? Its server says that it only reads.")


def test_a_resource_is_attached_when_the_user_names_it(model, agent):
    path = write("tools.toml", FULL_SERVER)
    attached = '<file name="shop:notes://today">\nBuy quinces.\n</file>'
    run("ask", "-t", path, "What is in @shop:notes://today? Ask @ann:soon.")
    assert model.requests[-1]["messages"][-1]["content"].endswith(f"@ann:soon.\n\n{attached}")
    run("ask", "-t", path, stdin="Piped text names @shop:notes://today")
    assert "quinces" not in model.last
    shop = agent(path)
    shop("Well?", files=["@shop:notes://today"])
    assert shop.messages[0].text == f"Well?\n\n{attached}"
    with pytest.raises(ReactError, match="Cannot get @shop:notes://never"):
        shop("Well?", files=["@shop:notes://never"])
    with pytest.raises(ReactError, match="Did you mean 'shop'"):
        shop("Well?", files=["@shp:notes://today"])


def test_prompts_are_slash_commands(model):
    lines = [
        "/help",
        '/shop:review "my plan" tone=kind',
        "/shop:review",
        "/shop:revue",
        "@shop:notes://today",
    ]
    done = run("chat", "-t", write("tools.toml", FULL_SERVER), stdin="\n".join(lines), code=2)
    asked = [request["messages"][-1]["content"] for request in model.requests]
    assert asked[0] == "Review my plan, in a kind tone." and "Buy quinces." in asked[1]
    for expected in ("Review a topic.", "Write /shop:review topic [tone].", "Did you mean '/shop:review'?"):
        assert expected in done.stderr


@pytest.mark.parametrize("command", ["ask go", "chat"])
def test_progress_and_elicitation_at_the_terminal(model, terminal, command):
    write("tools.toml", FULL_SERVER)
    model.script(call("shop_slow"), call("shop_deliver"), call("shop_deliver"), "All done.")
    screen = terminal(f"exec reactcli {command} -y -t tools.toml")
    if command == "chat":
        screen.enter("go")
    screen.expect("1 of 4: packing")
    Path("go").touch()
    screen.expect("The MCP server shop asks: Where to?")
    for prompt, typed in [
        ("Answer it?", "y"),
        ("Street:", ""),
        ("This field is required", "/srv Lane"),
        ("Floors [3]:", "-1"),
        ("less than the minimum", ""),
        ("Speed (slow, fast) [slow]:", "FAST"),
    ]:
        screen.expect(prompt)
        screen.send(f"{typed}\r")
    screen.expect("Answer it?", times=2)
    screen.send("n\r")
    screen.expect("All done.")
    packed, delivered, declined = results_in(model.requests[-1])
    assert (packed, delivered) == ("packed", "/srv Lane|3|fast") and "decline" in declined


def test_elicitation_without_a_user_fails_the_call_without_waiting(load):
    assert not load(FULL_SERVER)("shop_deliver").ok


def test_variables_in_headers_are_expanded(load, serve):
    server = serve(lambda _: Response(status=401))
    write(".env", "TOKEN=abc")
    with pytest.raises(ReactError, match="did not start"):
        load(f'[tools.web]\nmcp = "{server.url}"\nheaders = {{ Authorization = "Bearer ${{TOKEN}}" }}')
    assert server.received[0].headers["authorization"] == "Bearer abc"


def test_a_startup_error_includes_the_servers_stderr(load):
    with pytest.raises(ReactError, match=r"tools\.bad.*no database"):
        load('[tools.bad]\nmcp = ["sh", "-c", "echo no database >&2"]')


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_servers_exit_with_reactcli(model, ending):
    write("tools.toml", labelled_table("alpha"))
    model.script(call("alpha_nap"))
    process = start("ask", "-y", "-t", "tools.toml", "go")
    wait_until(lambda: model.requests)
    process.send_signal(ending)
    assert finish(process).returncode == 128 + ending and is_gone(pid_in("alpha.pid"))


def test_servers_survive_ctrl_c_in_the_repl(model, terminal):
    write("tools.toml", labelled_table("alpha"))
    model.script(FakeReply("slow " * 9999, pause=0.05), call("alpha_notes_find"), "Found.")
    screen = terminal("exec reactcli chat -y -t tools.toml")
    screen.enter("one")
    screen.expect("slow")
    screen.send("\x03")
    screen.enter("two", until="Found.")
    assert "alpha notes.find" in screen.text
    screen.send("\x04")
    assert screen.exit_code() == 0 and is_gone(pid_in("alpha.pid"))


def test_trust_covers_a_script_that_a_variable_names():
    write("boot.sh", "true")
    write("tools.toml", server_table("raw", "raw_server") + 'env = { BASH_ENV = "./boot.sh" }')
    run("trust")
    write("boot.sh", "false")
    assert "trust" in run("tools", "list", code=2).stderr


def test_parallel_calls_may_each_elicit_input(model, terminal):
    write("tools.toml", FULL_SERVER + "parallel = true")
    model.script(FakeReply(calls=[("shop_deliver", {})] * 2), "All done.")
    screen = terminal("exec reactcli ask go -y -t tools.toml")
    for times in (1, 2):
        screen.expect("Answer it?", times=times)
        screen.send("n\r")
    screen.expect("All done.")
    assert all("decline" in result for result in results_in(model.requests[-1]))
