"""Jobs, and agent dumps."""

import json
from pathlib import Path

import pytest

from reactcli import Agent, ReactError
from tests.support.command import run
from tests.support.model import call, media_in, results_in
from tests.support.releases import effects, home_path, short_digest

pytestmark = pytest.mark.usefixtures("shop")

ASK = ("ask", "-t", "tools.toml")


def test_a_finished_job_returns_its_answer_unless_its_inputs_changed(release, model):
    release.restore_job("finished")
    job = (*ASK, "--key", "finished", "-f", "red.png", "--check", "true", "What do oats cost?")
    schema = ("--schema", '{"type": "object", "required": ["usd"]}')
    assert run(*job, *schema).json == {"usd": 4}
    assert "another prompt" in run(*job, *schema, "-i", "Be brief.", code=2).stderr
    assert not model.requests and not effects()


def test_an_unfinished_job_resumes_and_repeats_no_call(release, model):
    release.restore_job("unfinished")
    model.script("4 usd")
    for _ in range(2):  # the second run finds the answer of the first
        assert run(*ASK, "--key", "unfinished", "What do oats cost?").stdout == "4 usd\n"
    assert list(map(results_in, model.requests)) == [["4"]] and not effects()


def test_a_job_survives_a_deploy_that_repoints_its_symlink(release, workdir, model):
    old = workdir / "v1"  # the job was started there, through `current`
    file = home_path(f"conversations/{short_digest(old)}/{short_digest(f'{old} nightly')[:12]}.jsonl")
    current = workdir / "current"
    home_path("jobs").mkdir(parents=True)
    home_path(f"jobs/{short_digest(f'{current} nightly')}").symlink_to(file)
    release.restore("jobs/symlinked.jsonl", file)
    current.symlink_to(release.restore("shop", "v2"))
    run(*ASK, "--key", "nightly", "What do oats cost?", cwd=current, env={"PWD": str(current)})
    assert list(map(results_in, model.requests)) == [["4"]]


def test_an_unapproved_job_continues_once_it_has_permission(release, model):
    release.restore_job("unapproved")
    job = (*ASK, "--key", "unapproved", "Order oats")
    assert run(*job, code=7).stdout == "I could not order oats.\n" and not model.requests
    model.script(call("order", item="oats"), "Ordered.")
    assert run(*job, "--allow", "order").stdout == "Ordered.\n" and effects() == ["order oats"]


def test_a_job_that_failed_after_it_got_permission_tells_the_model_only_once(release, model):
    release.restore_job("permitted")
    model.script(call("order", item="oats"), "Ordered.")
    assert run(*ASK, "--key", "permitted", "--allow", "order", "Order oats").stdout == "Ordered.\n"
    assert model.last.count("now has permission") == 1 and effects() == ["order oats"]


def test_waiting_calls_are_decided_one_by_one_under_the_jobs_rules_and_check(release, model):
    release.restore_job("waiting")
    oats, _ = run(*ASK, "--key", "waiting", "--defer", "--json", "Order oats and rye", code=6).json["pending"]
    run("approve", "waiting", "--call", oats["id"], code=6)
    model.script(call("price", item="rye"), "Only oats.")
    assert run("deny", "waiting", "--reason", "No rye").stdout == "Only oats.\n"
    ordered, denied, ruled_out = results_in(model.requests[-1])
    assert ordered == "Ordered oats." and "No rye" in denied and ruled_out.startswith("Not run")
    assert effects() == ["order oats"] and Path("checked").exists()


@pytest.mark.parametrize(
    ("key", "results"),
    [
        ("in-sub-agent", [["4", "Ordered oats."], ["Done."]]),
        ("in-code", [["Ordered oats. It cost 4 usd."]]),
    ],
)
def test_a_nested_call_is_approved_and_repeats_no_other(release, model, key, results):
    release.restore_job(key)
    model.script("Done.")
    assert run("approve", key).stdout == "Done.\n" and effects() == ["order oats"]
    assert list(map(results_in, model.requests)) == results


@pytest.mark.parametrize("tool", ["shell", "write_file"])
def test_a_waiting_call_of_a_built_in_is_approved(release, tool):
    seal = short_digest(release.read(f"jobs/{tool}.seal").decode())  # the file has the text that was digested
    release.restore_conversation(f"jobs/{tool}.jsonl", seal=seal)
    run("approve")
    assert Path("list.txt").read_text() == "oats\n"


def test_a_job_with_python_hooks_resumes_only_with_them(release, model):
    release.restore_job("hooked")
    assert "before_answer hooks" in run("approve", "hooked", code=2).stderr and not effects()
    with Agent(resume="hooked", hooks={"before_answer": lambda answer: None}) as agent:
        assert agent.approve().answer == "Hello." and effects() == ["order oats"]


def test_a_call_that_went_into_a_dump_can_only_be_denied_in_history(release):
    release.restore_conversation("jobs/dumped.jsonl")
    assert "went into an agent dump" in run("approve", code=2).stderr
    assert run("deny").stdout == "Hello.\n" and not effects()


def load_dump(release, name, tools):
    return Agent.load(f"./{tools}", defer=True, restore=json.loads(release.read(f"dumps/{name}.json")))


def test_a_dumps_waiting_call_is_approved_once_and_it_is_dumped_again(release, model):
    with load_dump(release, "waiting", "tools.toml") as agent:
        assert [(each.tool, each.arguments) for each in agent.list_pending()] == [("order", {"item": "oats"})]
        assert agent.approve(agent.list_pending()).answer == "Hello."
        state = agent.dump()
    with Agent.load("./tools.toml", defer=True, restore=state) as agent:
        with pytest.raises(ReactError, match="Nothing is waiting"):
            agent.approve()
        agent("Thanks")
    assert results_in(model.requests[-1]) == ["4", "Ordered oats."] and effects() == ["order oats"]


def test_a_dumps_waiting_write_is_approved_in_another_directory(release):
    with load_dump(release, "waiting-write", "files.toml") as agent:
        agent.approve()
    assert Path("list.txt").read_text() == "oats\n"


def test_a_dump_that_waits_inside_a_sub_agent_is_approved(release, model):
    model.script("The oats are ordered.", "Done.")
    with load_dump(release, "waiting-in-sub-agent", "boss.toml") as agent:
        assert agent.approve().answer == "Done." and effects() == ["order oats"]
    assert list(map(results_in, model.requests)) == [["Ordered oats."], ["The oats are ordered."]]


def test_a_dump_keeps_its_attachment_and_plan_mode(release, model):
    image = Path("red.png").read_bytes()
    model.script(call("price", item="paint"), "I would look it up.")
    with load_dump(release, "attachment", "tools.toml") as agent:
        assert agent("What does it cost?").answer == "I would look it up."
    assert media_in(model.requests[0]) == [("image/png", image)] and "It is red." in model.last
    assert "the mode is plan" in results_in(model.requests[-1])[0] and not effects()
