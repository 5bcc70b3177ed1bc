"""A cost is the provider's own figure, or the listed price of the right tier, or unknown."""

import pytest

from reactcli import ReactError
from reactcli.core.messages import Usage
from reactcli.core.prices import Pricing
from tests.support.command import run, write
from tests.support.model import FakeReply, call, delta, sse


@pytest.mark.parametrize("protocol", ["native", "text"])
@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"cost": 0.0123}, 0.0123),
        ({"cost": 0}, 0),
        ({"cost": 0.001, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.02}}, 0.021),
        ({"cost": 0.001, "is_byok": True}, None),
        ({"cost": 0.5, "is_byok": False, "cost_details": {"upstream_inference_cost": 0.5}}, 0.5),
        ({"cost_in_usd_ticks": 78_280_000}, 0.007828),
        ({"cost": -1}, None),
        ({"cost": "free"}, None),
    ],
)
def test_the_providers_own_cost_is_used(agent, model, usage, cost, protocol):
    model.script(FakeReply("Answer: Fine.", extra_usage=usage))
    assert agent(protocol=protocol)("Hi").cost == pytest.approx(cost)


def test_the_providers_cost_is_saved_and_includes_summaries(model, wire):
    model.script(FakeReply("Fine.", extra_usage={"cost": 0.25}))
    run("chat", stdin="first\n/compact\n")
    assert run("history", "list", "--json").json[0]["cost"] == 0.5


def test_the_providers_cost_counts_towards_the_limit(agent, model):
    model.script(FakeReply(calls=call("calculate", expression="1").calls, extra_usage={"cost": 0.6}))
    result = agent("calculate", model="openai-chat:gpt-6-luna", max_cost=1)("Hi")
    assert (result.exit_code, result.cost) == (4, 1.2)


@pytest.mark.parametrize("field", ["prompt_cache_hit_tokens", "cached_tokens"])
def test_other_names_for_cache_reads_are_understood(agent, model, field):
    model.script(FakeReply("Fine.", tokens=1000, extra_usage={field: 900}))
    assert agent()("Hi").usage.cache_read_tokens == 900


@pytest.mark.parametrize(("name", "url"), [("m", "https://ollama.com"), ("m:cloud", None)])
def test_ollamas_cloud_has_an_unknown_price(requested_urls, agent, name, url):
    result = agent(model=f"ollama:{name}", base_url=url, save=True)("Hi")
    assert result.answer and result.cost is None
    assert run("history", "list", "--json").json[0]["cost"] is None
    with pytest.raises(ReactError, match="unknown"):
        agent(model=f"ollama:{name}", base_url=url, max_cost=1)("Hi")
    assert agent(model="ollama:m")("Hi").cost == 0


def test_a_reported_tier_does_not_make_ollamas_cloud_free(requested_urls, agent, model):
    model.script(sse({**delta("stop", content="Fine."), "service_tier": "default"}, "[DONE]"))
    assert agent(model="ollama:m", base_url="https://ollama.com")("Hi").cost is None


def test_a_tier_does_not_give_your_own_ollama_a_price(requested_urls, agent):
    assert agent(model="ollama:m", options={"service_tier": "flex"})("Hi").cost == 0


@pytest.mark.parametrize(
    ("asked", "served", "ratio"),
    [
        ("flex", None, 0.5),
        ("flex", "default", 1),
        (None, "priority", 2),
        ("auto", None, 1),
        ("scale", None, None),
    ],
)
def test_the_service_tier_sets_the_price(model, asked, served, ratio):
    usage = {"choices": [], "usage": {"prompt_tokens": 5000, "completion_tokens": 0}, "service_tier": served}
    model.script(sse(delta("stop", content="Fine."), usage, "[DONE]"))
    flags = ["-o", f"service_tier={asked}"] if asked else []
    cost = run("ask", "--json", "-m", "openai-chat:gpt-6-luna", *flags, "Hi").json["cost"]
    standard = Pricing("openai:gpt-6-luna").charge(Usage(5000)).usd
    assert cost == pytest.approx(ratio and standard * ratio)
    assert run("history", "list", "--json").json[0]["cost"] == cost


def test_a_listed_model_without_a_price_is_unknown():
    assert Pricing("gemini:gemma-3").charge(Usage(10, 10)).usd is None


@pytest.mark.parametrize(("price", "missing"), [("{ input = 3 }", "output"), ("{}", "input")])
def test_a_price_that_is_left_out_is_not_taken_for_zero(model, price, missing):
    write("tools.toml", f"[models.test]\nprice = {price}\n")
    assert f"price.{missing}" in run("ask", "-t", "tools.toml", "Hi", code=2).stderr
