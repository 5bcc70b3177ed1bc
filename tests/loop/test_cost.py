"""Prices, cost reporting and --max-cost."""

import json
import random
from pathlib import Path

import pytest

from reactcli.agent.model_factory import ModelConnector
from reactcli.core.messages import Usage
from reactcli.core.prices import Pricing, Rates, format_cost
from reactcli.models.catalog import DEFAULT_CLAUDE, DEFAULT_OPENAI
from reactcli.spec.context import AgentContext
from reactcli.spec.loader import FileChoice, load_spec
from tests.support.batches import read_output_rows, write_questions
from tests.support.command import finish, run, saved_files, shell, start, write
from tests.support.model import FakeReply, call, delta, failure, results_in, sse
from tests.support.server import Response

# In USD per million tokens.
INPUT_PRICE = 10
OUTPUT_PRICE = 50
PRICES = "\n".join(
    f"models.{name}.price = {{ input = {INPUT_PRICE}, output = {OUTPUT_PRICE} }}"
    for name in ("test", "claude-test")
)
FLAGS = ("-t", "tools.toml", "--max-steps", "500")
GROWTHS = {
    "steadily": lambda step: 300 + 400 * step,
    "by leaps": lambda step: 4000 * (step + 1),
    "twofold": lambda step: 2000 * 2**step,
}


@pytest.fixture(autouse=True)
def prices(workdir):
    write("tools.toml", f"{PRICES}\n[tools.calculate]")


class Spender:
    """A model script whose usage grows and that never answers. It records the cost of each request."""

    def __init__(self, growth=GROWTHS["steadily"]):
        self.growth = growth
        self.costs = []

    def __call__(self, body):
        step = len(results_in(body))
        self.costs.append((self.growth(step) * INPUT_PRICE + 10 * OUTPUT_PRICE) / 1e6)
        calls = [("calculate", {"expression": f"{len(self.costs)} + 1"})]
        return FakeReply(calls=calls, thought="So. " * 100, tokens=self.growth(step), chunk_size=999)


def test_each_request_is_priced_separately_wherever_cost_is_shown(model):
    steps = [FakeReply(calls=[("calculate", {"expression": str(n)})], tokens=80_000) for n in range(4)]
    model.script(*steps, FakeReply("Done.", tokens=80_000))
    expected = pytest.approx(1.00075)
    assert run("ask", "--json", "-m", "openai-chat:gpt-5.4", "go").json["cost"] == expected
    assert run("history", "list", "--json").json[0]["cost"] == expected
    assert run("history", "export", "-f", "json").json["cost"] == expected
    assert all("$1.00" in run("history", command).stdout for command in ("list", "show"))
    assert "$1.00" in shell("echo /usage | reactcli chat -c").stderr


def test_the_users_price_is_kept_with_the_conversation_and_an_unknown_one_is_null(model):
    assert run("ask", "--json", "-m", "openai:other", "go").json["cost"] is None
    run("ask", *FLAGS, "go")
    Path("tools.toml").unlink()
    assert [item["cost"] for item in run("history", "list", "--json").json] == [0.0015, None]


@pytest.mark.parametrize("output", ["out.jsonl", "out.csv"])
def test_rows_have_their_cost(model, output):
    write_questions(1)
    run("batch", "q.txt", *FLAGS, "--output", output)
    assert float(read_output_rows(output)[0]["cost"]) == 0.0015


def test_the_default_models_have_a_price():
    assert Pricing(f"anthropic:{DEFAULT_CLAUDE}").is_known and Pricing(f"openai:{DEFAULT_OPENAI}").is_known


def test_cache_reads_and_writes_have_their_own_prices():
    usage = Usage(3000, 0, cache_read_tokens=1000, cache_write_tokens=1000)
    haiku = "anthropic:claude-haiku-4-5"
    assert Pricing(haiku).charge(usage).usd == pytest.approx((1 + 0.1 + 1.25) / 1000)
    assert Pricing(haiku, caches_for_an_hour=True).charge(usage).usd == pytest.approx((1 + 0.1 + 2) / 1000)
    assert Pricing(haiku, Rates(1, 9, 2, 4)).charge(usage).usd == pytest.approx(7 / 1000)


@pytest.mark.parametrize(("completion", "total"), [(5, 915), (905, 915), (905, None)])
def test_reasoning_tokens_count_once(model, agent, completion, total):
    usage = {"prompt_tokens": 10, "completion_tokens": completion, "total_tokens": total}
    model.script(sse(delta("stop", content="Hi"), {"choices": [], "usage": usage}))
    assert agent()("go").usage == Usage(10, 905)


@pytest.mark.parametrize("growth", GROWTHS)
def test_the_total_never_exceeds_the_limit(model, wire, agent, growth):
    rng = random.Random(growth)
    for limit in [rng.uniform(0.06, 1.5) for _ in range(6)]:
        model.script(spender := Spender(GROWTHS[growth]))
        result = agent(Path("tools.toml"), max_cost=limit, max_steps=500)("go")
        assert result.exit_code == 4 and "--max-cost" in result.error
        assert 0 < result.cost == pytest.approx(sum(spender.costs)) and result.cost <= limit


@pytest.mark.parametrize("options", [[], ["-o", "max_tokens=100000"], ["--protocol", "text"]])
def test_a_reply_is_limited_to_what_the_remaining_budget_pays_for(model, options):
    def as_long_as_allowed(body):
        usage = {"prompt_tokens": 100, "completion_tokens": body["max_tokens"]}
        return sse(delta("length", content="Answer: On and on"), {"choices": [], "usage": usage})

    model.script(as_long_as_allowed)
    result = run("ask", "--json", *FLAGS, *options, "--max-cost", "0.2", "go", code=4).json
    assert 0.1 < result["cost"] <= 0.2 and "cost limit" in result["error"]


def test_a_request_that_could_exceed_the_limit_is_not_sent(model):
    write("big.txt", "word " * 20_000)
    assert run("ask", "--json", *FLAGS, "--max-cost", "0.2", "-f", "big.txt", "go", code=4).json["cost"] == 0
    assert not model.requests


@pytest.mark.parametrize("growth", GROWTHS)
@pytest.mark.parametrize("options", [[], ["-o", "max_output_tokens=20"]])
def test_sixteen_workers_share_one_limit_with_a_rerun(model, growth, options):
    write_questions(100)
    model.script(spender := Spender(GROWTHS[growth]))
    batch = ["batch", "q.txt", *FLAGS, *options, "-j", "16", "--output", "out.jsonl", "--max-cost"]
    for limit in (2, 2, 3):
        assert "cost limit" in run(*batch, limit, code=4).stderr
        assert limit / 2 < sum(spender.costs) <= limit


def test_input_that_the_server_adds_is_noticed_even_behind_a_long_prompt(model):
    write("long.md", "word " * 1000)
    model.script(spender := Spender(GROWTHS["twofold"]))
    flags = ["-s", "long.md", "-o", "max_output_tokens=20", "--max-cost", "0.3"]
    run("ask", *FLAGS, *flags, "go", code=4)
    assert 0 < sum(spender.costs) <= 0.3


def test_eval_shares_one_limit_among_all_compared_models(model):
    write("q.csv", "question,expect\n" + "hi,hello\n" * 20)
    model.script(FakeReply("Hello.", tokens=1000))
    compared = ["-m", "openai-chat:test", "-m", "anthropic:claude-test"]
    report = run("eval", "q.csv", *FLAGS, *compared, "--max-cost", "0.3", "--json", code=4).json
    assert not report["passed"] and 0.21 < sum(score["cost"] for score in report["models"]) <= 0.3
    last = report["models"][1]
    assert last["accuracy"] == 1 and 0 < last["unfinished"] == 20 - last["total"]


@pytest.mark.parametrize(("own_limit", "code"), [("", 4), ("max_cost = 0.1", 0)])
def test_a_sub_agent_counts_against_its_own_limit_and_its_parents(model, own_limit, code):
    write("helper.md", "You are the helper.")
    write("helper.toml", f'system = "helper.md"\nmax_steps = 500\n{own_limit}\n[tools.calculate]')
    write("tools.toml", f'max_cost = 0.5\n{PRICES}\n[tools.helper]\nagent = "./helper.toml"')
    spender = Spender()

    def reply(body):
        if "You are the helper" in json.dumps(body):
            return spender(body)
        return "Gave up." if results_in(body) else call("helper", task="x")

    model.script(reply)
    cost = run("ask", "--json", *FLAGS, "go", code=code).json["cost"]
    assert sum(spender.costs) < cost <= (0.11 if own_limit else 0.5)
    assert not own_limit or "max_cost in helper.toml" in model.last


def test_summaries_count_towards_the_cost(model, agent):
    write("tools.toml", f"{PRICES}\nmodels.test.context = 2000\n[tools.calculate]")
    spender = Spender()
    summaries = []

    def reply(body):
        if body.get("tools"):
            return spender(body)
        summaries.append((1200 * INPUT_PRICE + 10 * OUTPUT_PRICE) / 1e6)
        return FakeReply("In short.", tokens=1200)

    model.script(reply)
    result = agent(Path("tools.toml"), max_cost=0.5, max_steps=500, save=True)("go")
    assert summaries and 0.5 >= result.cost == pytest.approx(sum(spender.costs + summaries))
    assert run("history", "list", "--json").json[0]["cost"] == result.cost


def test_the_retries_of_a_job_share_its_limit(model):
    model.script(spender := Spender())
    for limit in (0.2, 0.2, 0.4):
        result = run("ask", "--json", "--key", "k", *FLAGS, "--max-cost", limit, "go", code=4).json
        assert limit / 2 < result["cost"] == pytest.approx(sum(spender.costs)) and result["cost"] <= limit


@pytest.mark.parametrize("stop", ["length", "refusal"])
@pytest.mark.parametrize(
    "command", [["ask", "--key", "k", "go"], ["batch", "q.txt", "--output", "out.jsonl"]]
)
def test_attempts_that_fail_before_any_call_share_the_limit_too(model, command, stop):
    write_questions(1)
    model.script(FakeReply("No", stop=stop, tokens=1000))
    codes = [finish(start(*command, *FLAGS, "--max-cost", 0.06)).returncode for _ in range(7)]
    assert 0.02 < len(model.requests) * 0.0105 <= 0.06 and codes[-1] == 4


def test_a_broken_stream_counts_against_the_limit_and_a_rejected_request_does_not(model, agent):
    model.script(*[failure(529)] * 8, "Hello.")
    assert agent(Path("tools.toml"), max_cost=0.1, retries=8)("go").answer == "Hello."
    model.script(Response([f"data: {json.dumps(delta(content='word ' * 100))}\n\n"]))
    assert "cost limit" in agent(Path("tools.toml"), max_cost=0.1, retries=5)("go").error


@pytest.mark.parametrize("command", [["ask", "--key", "k", "go"], ["batch", "q.txt", "--output", "out.csv"]])
def test_a_limit_needs_a_price(model, command):
    write_questions(1)
    assert "price" in run(*command, "--max-cost", "1", "-m", "openai:other", code=2).stderr
    assert not (model.received or saved_files() or Path("out.csv").exists())


def test_a_limit_needs_the_price_of_each_sub_agent(model):
    write("helper.toml", 'model = "openai:other"')
    write("tools.toml", f'{PRICES}\n[tools.helper]\nagent = "./helper.toml"')
    assert "price of openai:other" in run("ask", *FLAGS, "--max-cost", "1", "go", code=2).stderr


@pytest.mark.parametrize("limit", ["0", "-1", "nan", "inf", "$1"])
def test_a_limit_is_a_number_above_zero(model, limit):
    assert "cost" in run("ask", *FLAGS, "--max-cost", limit, "go", code=2).stderr


def test_prices_come_from_the_user_or_the_price_list_or_are_unknown(model):
    def cost(name, toml=""):
        spec = load_spec({"model": name}, AgentContext(), FileChoice(write("tools.toml", toml)))
        return ModelConnector(AgentContext()).connect(spec).model.pricing.charge(Usage(1000, 1000)).usd

    assert cost("openai:mine", 'models."openai:mine".price = { input = 1, output = 2 }') == 0.003
    assert cost("claude-haiku-4-5") == pytest.approx(0.006) and cost("openai:mine") is None
    assert [format_cost(usd) for usd in (None, 0, 1e-6, 0.003)] == ["unknown", "$0.00", "<$0.0001", "$0.0030"]
