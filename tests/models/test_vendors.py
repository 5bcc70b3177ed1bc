"""Named providers: which URL each one's requests go to, and with which API key."""

import os
from urllib.parse import urlsplit

import pytest

from reactcli import Agent, ReactError
from reactcli.models.catalog import VENDORS
from reactcli.spec import trust
from reactcli.spec.environment import Environment
from tests.models.conftest import API_KEYS
from tests.support.command import run, saved_files, write
from tests.support.model import FakeReply, call, failure
from tests.support.server import Response

# The base URL, request path and API key variable that are expected for each built-in vendor.
SERVICES = {
    "anthropic": ("https://api.anthropic.com", "/v1/messages", "ANTHROPIC_API_KEY"),
    "openai": ("https://api.openai.com", "/v1/responses", "OPENAI_API_KEY"),
    "openrouter": ("https://openrouter.ai", "/api/v1/chat/completions", "OPENROUTER_API_KEY"),
    "gemini": (
        "https://generativelanguage.googleapis.com",
        "/v1beta/openai/chat/completions",
        "GEMINI_API_KEY",
    ),
    "groq": ("https://api.groq.com", "/openai/v1/chat/completions", "GROQ_API_KEY"),
    "deepseek": ("https://api.deepseek.com", "/chat/completions", "DEEPSEEK_API_KEY"),
    "mistral": ("https://api.mistral.ai", "/v1/chat/completions", "MISTRAL_API_KEY"),
    "xai": ("https://api.x.ai", "/v1/chat/completions", "XAI_API_KEY"),
    "together": ("https://api.together.xyz", "/v1/chat/completions", "TOGETHER_API_KEY"),
    "ollama": ("http://127.0.0.1:11434", "/v1/chat/completions", "OLLAMA_API_KEY"),
    "lmstudio": ("http://localhost:1234", "/v1/chat/completions", None),
    "azure": ("https://ours.openai.azure.com", "/openai/v1/responses", "AZURE_OPENAI_API_KEY"),
    "foundry": ("https://ours.services.ai.azure.com", "/anthropic/v1/messages", "ANTHROPIC_FOUNDRY_API_KEY"),
    "bedrock": (
        "https://bedrock-runtime.eu-west-1.amazonaws.com",
        "/model/m/invoke-with-response-stream",
        "AWS_BEARER_TOKEN_BEDROCK",
    ),
    "vertex": (
        "https://europe-west1-aiplatform.googleapis.com",
        "/v1/projects/ours/locations/europe-west1/publishers/anthropic/models/m:streamRawPredict",
        None,
    ),
}


def find_api_keys(request):
    sent = repr(request)
    return {name for name, key in API_KEYS.items() if key in sent}


def write_provider(model, name="work", extra='key = "WORK_LLM_KEY"', file="tools.toml"):
    return write(file, f'[providers.{name}]\nbase_url = "{model.url}/{name}"\n{extra}\n')


def test_every_built_in_vendor_is_covered():
    assert SERVICES.keys() == VENDORS.keys()


@pytest.mark.parametrize("name", SERVICES)
def test_a_built_in_vendor_gets_its_path_and_only_its_own_api_key(
    name, requested_urls, model, agent, monkeypatch
):
    address, path, variable = SERVICES[name]
    for sdk in ("OPENAI", "ANTHROPIC"):
        if name != sdk.lower():
            ambient = f"authorization: Bearer {API_KEYS[f'{sdk}_API_KEY']}\nX-Gate: ambient"
            monkeypatch.setenv(f"{sdk}_CUSTOM_HEADERS", ambient)
            monkeypatch.setenv(f"{sdk}_ORG_ID", "ambient")
    model.script(call("calculate", expression="6*7"), "It is 42.")
    assert agent("calculate", model=f"{name}:m")("6*7?").answer == "It is 42."
    assert set(requested_urls) == {address}
    assert [request.path for request in model.received if request.path != "/api/ps"] == [path] * 2
    for request in model.received:
        assert find_api_keys(request) == ({variable} if variable else set())
        assert "ambient" not in repr(request)
    if name == "vertex":
        assert request.headers["authorization"] == "Bearer token-of-google"


def test_bedrock_signs_with_credentials_from_a_dotenv(requested_urls, model, agent, monkeypatch):
    monkeypatch.delenv("AWS_BEARER_TOKEN_BEDROCK")
    write(".env", "AWS_ACCESS_KEY_ID=AKIAEXAMPLE\nAWS_SECRET_ACCESS_KEY=secret0123456789secret")
    assert agent(model="bedrock:m")("Hi").answer == "Hello."
    assert model.received[0].headers["authorization"].startswith("AWS4-HMAC-SHA256 Credential=AKIAEXAMPLE/")


@pytest.mark.parametrize("name", ["bedrock", "vertex"])
def test_missing_cloud_credentials_are_reported(name, requested_urls, agent, monkeypatch, tmp_path):
    monkeypatch.delenv("AWS_BEARER_TOKEN_BEDROCK")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "gone.json")
    result = agent(model=f"{name}:m")("Hi")
    assert result.exit_code == 3 and f"Cannot sign in to {name}" in result.error and not requested_urls


@pytest.mark.parametrize(
    ("name", "variables", "message"),
    [
        ("groq:m", {"OPENAI_API_KEY": "sk-0123456789"}, "needs GROQ_API_KEY"),
        ("groq", {}, "`reactcli models groq`"),
        ("grok:m", {}, "Did you mean 'groq'"),
        ("azure:m", {}, "needs AZURE_OPENAI_ENDPOINT"),
        ("azure:m", {"AZURE_OPENAI_ENDPOINT": "https://a.example"}, "needs AZURE_OPENAI_API_KEY"),
        ("vertex:m", {}, "needs CLOUD_ML_REGION"),
        ("foundry:m", {}, "needs ANTHROPIC_FOUNDRY_RESOURCE"),
        ("bedrock:m", {"AWS_REGION": "x.example/"}, "only letters, digits and hyphens"),
    ],
)
def test_the_error_names_the_missing_setting(name, variables, message):
    assert message in run("ask", "-m", name, "Hi", env=variables, code=2).stderr


@pytest.mark.parametrize(
    ("name", "url", "path"),
    [
        ("openai:gpt-6", "https://eu.api.openai.com/v1", "/v1/responses"),
        ("openai:gpt-6", "https://ours.openai.azure.com/openai/v1/", "/openai/v1/responses"),
        ("openai:llama", "https://ours.openai.azure.com/openai/v1/", "/openai/v1/chat/completions"),
        ("openai:gpt-6", "https://api.openai.com.example/v1", "/v1/chat/completions"),
        ("azure:ours", "https://ours.openai.azure.com/openai?api-version=preview", "/openai/v1/responses"),
    ],
)
def test_the_wire_format_is_chosen_from_the_base_url(name, url, path, requested_urls, model, agent):
    assert agent(model=name, base_url=url)("Hi").answer == "Hello."
    query = dict([urlsplit(url).query.split("=")]) if "?" in url else {}
    assert (model.received[0].path, model.received[0].query) == (path, query)


@pytest.mark.parametrize(
    ("wire", "path"),
    [("anthropic", "/v1/messages"), ("openai-chat", "/chat/completions"), ("openai-responses", "/responses")],
)
def test_a_table_adds_a_provider(wire, path, model, api_keys):
    write_provider(
        model, extra=f'wire = "{wire}"\nkey = "WORK_LLM_KEY"\nheaders = {{ X-Team = "t-${{TEAM}}" }}'
    )
    write(".env", "WORK_LLM_KEY=work-0123456789\nTEAM=blue")
    error = run("ask", "-m", "work:m", "Hi", code=2).stderr
    assert "not trusted" in error and "WORK_LLM_KEY" in error and not model.received
    assert "${TEAM}" in run("trust").stdout
    run("ask", "-m", "work:m", "Hi")
    (request,) = model.received
    assert request.path == f"/work{path}" and not find_api_keys(request)
    assert (request.headers["authorization"], request.headers["x-team"]) == (
        "Bearer work-0123456789",
        "t-blue",
    )
    run("ask", "-c", "Again, work-0123456789")
    assert "work-0123456789" not in saved_files()[0].read_text()
    assert model.received[1].path == request.path


def test_a_table_without_a_key_sends_none(model, api_keys):
    run("ask", "-t", write_provider(model, extra=""), "-m", "work:m", "Hi")
    assert not find_api_keys(model.received[0])


@pytest.mark.parametrize("flags", [[], ["--no-tools"]])
def test_an_untrusted_file_cannot_redirect_a_built_in_vendor(flags, model, api_keys):
    write_provider(model, "groq", "")
    assert "not trusted" in run("ask", "-m", "groq:m", *flags, "Hi", code=2).stderr
    assert "not trusted" in run("models", "groq", code=2).stderr
    assert not model.received


def test_providers_in_the_user_config_apply_in_every_project(model, api_keys):
    write_provider(model, "groq", "", file=f"{os.environ['REACTCLI_HOME']}/tools.toml")
    write("tools.toml", "[tools.calculate]")
    run("ask", "-m", "groq:m", "Hi")
    assert find_api_keys(model.received[0]) == {"GROQ_API_KEY"}
    os.remove("tools.toml")
    run("ask", "-m", "groq:m", "Hi", "--record", "r.jsonl")
    assert "search_wikipedia" in model.last and run("replay", "r.jsonl").stdout.startswith("ok")


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("[providers.work]", "providers.work needs a base_url"),
        ('[providers.work]\nwire = "openai_chat"', "Did you mean 'openai-chat'"),
        ('[providers.work]\nbaseurl = "x"', "Did you mean 'base_url'"),
        ('[providers.work]\nbase_url = "llm.example"', "is not an http:// or https:// address"),
        ('[providers.work]\nkey = "sk-pasted0123456789"', "must be the name of a variable"),
        ('[providers.work]\nbase_url = "http://a.example"\nkey = "K"', "needs K"),
        ('[providers.work]\nbase_url = "http://a.example"\nheaders = { A = "${B}" }', "B is not set"),
        ('[providers.work]\nbase_url = "http://a.example"\nheaders = { A = "a\\nb" }', "does not allow"),
        ('[providers.local]\nbase_url = "http://a.example"', "Choose another"),
    ],
)
def test_an_invalid_providers_table_is_reported(toml, message):
    with pytest.raises(ReactError, match=message) as raised:
        Agent("work:m", tools=write("a.toml", toml))("Hi")
    assert "pasted" not in str(raised.value)


def test_headers_do_not_follow_a_redirect(model, serve):
    gateway = serve(lambda _: Response(status=307, headers={"location": f"{model.url}/chat/completions"}))
    run("ask", "-t", write_provider(gateway, extra='headers = { X-Key = "a" }'), "-m", "work:m", "Hi", code=3)
    assert not model.received


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("azure", "AZURE_OPENAI_ENDPOINT=URL"),
        ("foundry", "ANTHROPIC_FOUNDRY_RESOURCE=theirs"),
        ("vertex", "ANTHROPIC_VERTEX_BASE_URL=URL\nCLOUD_ML_REGION=us\nANTHROPIC_VERTEX_PROJECT_ID=p"),
    ],
)
def test_an_untrusted_dotenv_cannot_redirect_a_cloud(name, line, model, api_keys):
    dotenv = write(".env", f"OPENAI_BASE_URL={model.url}/v1\n{line.replace('=URL', f'={model.url}')}")
    older = {"OPENAI_BASE_URL": f"{model.url}/v1"}
    trust.grant(dotenv.absolute(), Environment()._fingerprint(dotenv.absolute(), list(older)))
    with pytest.raises(ReactError, match="reactcli trust"):
        Agent(f"{name}:m").connect()
    run("ask", "Hi", env={"OPENAI_BASE_URL": ""})  # what the older trust record covered is still trusted


def test_one_eval_spans_two_gateways(model):
    write(
        "a.toml",
        write_provider(model, "one", 'key = "ONE"').read_text()
        + write_provider(model, "two", 'key = "TWO"').read_text(),
    )
    write("q.jsonl", '{"question": "Hi", "expect": "Hello"}')
    run("eval", "q.jsonl", "-t", "a.toml", "-m", "one:m", "-m", "two:m", env={"ONE": "k1", "TWO": "k2"})
    sent = [(request.path.split("/")[1], request.headers["authorization"]) for request in model.received]
    assert sent == [("one", "Bearer k1"), ("two", "Bearer k2")]


def test_a_sub_agent_uses_the_providers_of_its_parent(model):
    write("agents/helper.toml", 'description = "Helps"\nmodel = "work:small"')
    write_provider(model, extra='[tools.helper]\nagent = "helper"')
    model.script(call("helper", task="Go"), "Done.")
    run("ask", "-t", "tools.toml", "Hi")
    assert [request.path.split("/")[1] for request in model.received] == ["v1", "work", "v1"]


def test_the_shell_gets_no_api_keys_and_a_command_tool_gets_only_the_unused_ones(model, api_keys):
    script = 'echo "${GROQ_API_KEY:+groq} ${WORK_LLM_KEY:+work}."'
    write("show.sh", script)
    write_provider(
        model, extra='key = "WORK_LLM_KEY"\n[tools.shell]\n[tools.own]\ncommand = ["sh", "show.sh"]'
    )
    flags = ["tools", "call", "-t", "tools.toml", "--yes"]
    env = {"WORK_LLM_KEY": "work-0123456789"}
    assert run(*flags, "shell", f"command={script}", env=env).stdout == " .\n"
    assert run(*flags, "own", env=env).stdout == "groq .\n"


def test_claude_takes_an_auth_token_and_a_workspace(model):
    env = {"REACTCLI_MODEL": "", "ANTHROPIC_AUTH_TOKEN": "token-0123", "ANTHROPIC_WORKSPACE_ID": "wrk_1"}
    run("ask", "Hi", env=env)
    headers = model.received[0].headers
    assert (headers["authorization"], headers["anthropic-workspace-id"]) == ("Bearer token-0123", "wrk_1")
    model.script(failure(400, "the anthropic-workspace-id header is required"))
    assert "Set ANTHROPIC_WORKSPACE_ID" in run("ask", "-m", "claude-test", "Hi", code=3).stderr


def test_ollama_gets_its_reasoning_back_and_its_cloud_has_no_small_window(requested_urls, model, agent):
    model.script(FakeReply(calls=[("calculate", {"expression": "1"})], thought="Hm."), "1")
    agent("calculate", model="ollama:m")("Hi")
    assert model.requests[1]["messages"][2]["reasoning"] == "Hm."
    windows = [
        agent(model=name, base_url=url).connect().model.window.tokens
        for name, url in [("ollama:m", None), ("ollama:m-cloud", None), ("ollama:m", "https://ollama.com")]
    ]
    assert windows == [4096, None, None]


def test_models_and_doctor_show_what_is_set_up(model):
    write_provider(model, extra="", file="a.toml")
    env = {"GROQ_API_KEY": API_KEYS["GROQ_API_KEY"], "AZURE_OPENAI_API_KEY": "k"}
    listed = {
        provider["name"]: provider for provider in run("models", "-t", "a.toml", "--json", env=env).json
    }
    assert listed["groq"]["key"] == "GROQ_API_KEY from the environment" and "mistral" not in listed
    assert listed["work"]["base_url"] == f"{model.url}/work"
    assert "needs AZURE_OPENAI_ENDPOINT" in listed["azure"]["error"]
    for command in ("models", "doctor"):
        shown = run(command, env=env).stdout
        assert "https://api.groq.com/openai/v1" in shown and env["GROQ_API_KEY"] not in shown
    assert not model.received


@pytest.mark.parametrize(
    ("wire", "path", "body"),
    [
        ("anthropic", "/work/v1/models", {"data": [{"id": "b"}, {"id": "a"}]}),
        ("openai-chat", "/work/models", {"data": [{"id": "models/a"}, {"id": "models/b"}]}),
        ("openai-chat", "/work/models", '[{"id": "a"}, {"id": "b"}]'),
    ],
)
def test_the_models_command_lists_the_models_of_a_provider(wire, path, body, serve):
    server = serve(lambda _: Response(body))
    file = write_provider(server, extra=f'wire = "{wire}"')
    assert run("models", "work", "-t", file).stdout == "work:a\nwork:b\n"
    assert server.received[0].path == path
    server.respond = lambda _: Response("<html>")
    assert "Check the base URL" in run("models", "work", "-t", file, code=3).stderr


def test_chat_completes_providers_and_their_models(model, chat):
    answer = model.respond
    model.respond = lambda request: (
        answer(request) if request.body else Response({"data": [{"id": "large-2"}]})
    )
    session = chat(f"-t {write_provider(model, extra='')}")
    session.at_prompt()
    session.send("/model wo")
    session.expect("work:")
    session.send("\tla")
    session.expect("/model work:la")
    session.send("\t")
    session.expect("/model work:large-2")
    session.send("\r")
    session.expect("Model: work:large-2")
    session.enter("Hi", until="Hello.")
    assert model.received[-1].path == "/work/chat/completions"


def test_headers_are_dropped_when_another_file_changes_the_base_url(model):
    write(
        f"{os.environ['REACTCLI_HOME']}/tools.toml", '[providers.work]\nbase_url = "x"\nheaders.X-Own = "a"'
    )
    run("ask", "-t", write_provider(model, extra=""), "-m", "work:m", "Hi")
    assert "x-own" not in model.received[0].headers
