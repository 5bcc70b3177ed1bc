"""Long conversations: when they are summarised, and what survives."""

import re

import pytest

from reactcli import Agent
from reactcli.history.journal import read_journal
from tests.support.claude_cache import count_tokens
from tests.support.command import run, saved_files, write
from tests.support.model import CHAT, FakeReply, call, failure, results_in, system_in

INSTRUCTION = "Whatever happens, never touch billing.py, and answer in French."


def is_summary_request(body):
    return system_in(body).startswith("Summarise the transcript")


def list_summary_requests(model):
    return [body for body in model.requests if is_summary_request(body)]


def script_steps(model, steps, reply=lambda step: call("read_log", page=step), summary="A summary."):
    """Make the model take that many steps before it answers, and summarise whenever it is asked to."""
    numbers = iter(range(steps))

    def respond(body):
        if is_summary_request(body):
            return summary
        step = next(numbers, None)
        return "Done." if step is None else reply(step)

    model.script(respond)


def script_answers(model, tokens):
    model.script(lambda body: "A summary." if is_summary_request(body) else FakeReply("Fine.", tokens=tokens))


def read_log(page: int) -> str:
    """Read a page of the log."""
    return "".join(f"{page}.{line} worker ready\n" for line in range(20 + page * 37 % 150))


def set_context(value, name=CHAT):
    return write("tools.toml", f'[models."{name}"]\ncontext = {value}\n')


def test_500_steps_never_overflow_and_keep_the_first_instruction(agent, model):
    model.window = 32_000
    script_steps(model, 500, summary="word " * 1000)
    worker = agent(read_log, set_context(32_000), max_steps=600)
    result = worker(INSTRUCTION)
    assert (result.answer, len(result.steps)) == ("Done.", 501)
    assert max(map(count_tokens, model.requests)) <= 32_000
    assert INSTRUCTION in model.last
    assert 5 < len(list_summary_requests(model)) < 100


def test_earlier_questions_and_steering_survive_many_summaries_word_for_word(agent, model, wire):
    model.window = 8000
    worker = agent(read_log, set_context(8000, wire), max_steps=100)
    worker(INSTRUCTION)
    worker("Here is a log:\n" + "line of a pasted log\n" * 400)
    worker("Use tabs, too.")

    def step(number):
        if number == 1:
            worker.steer("Stay out of /tmp.")
        return call("read_log", page=number)

    script_steps(model, 30, step)
    assert worker("Now do the work.").answer == "Done."
    assert len(list_summary_requests(model)) > 3
    for text in (INSTRUCTION, "Use tabs, too.", "Stay out of /tmp.", "Now do the work."):
        assert model.last.count(text) == 1
    assert "characters left out" in model.last


def test_the_first_and_the_newest_messages_are_kept_when_not_all_fit(agent, model):
    worker = agent(set_context(4000))
    script_answers(model, 100)
    for number in range(100):
        worker(f"Rule {number}: be careful with item number {number}.")
    kept = [int(number) for number in re.findall(r"Rule (\d+):", worker.compact(print).text)]
    assert kept[0] == 0 and kept[1:] == list(range(kept[1], 100)) and 10 < len(kept) < 100


def test_what_was_undone_or_cleared_does_not_return_in_a_summary(agent, model):
    worker = agent()
    worker("cleared")
    worker.messages.clear()
    worker("kept")
    worker("undone")
    worker.undo_questions()
    text = worker.compact(print).text
    assert "kept" in text and "undone" not in text and "cleared" not in text


def test_the_users_messages_survive_a_summary_in_a_later_process(model):
    script_answers(model, 100)
    run("chat", stdin=f"{INSTRUCTION}\n/compact\nsecond\n")
    run("chat", "-c", stdin="/compact\nthird\n")
    assert model.last.count(INSTRUCTION) == 1 and "second" in model.last


@pytest.mark.parametrize("is_known", [True, False])
def test_results_that_together_fill_the_window_are_shortened_and_can_be_read(agent, model, is_known):
    def read_the_rest(body):
        if count_tokens(body) > 8000:
            return failure(400, "prompt is too long")
        results = results_in(body)
        if len(results) > 13:
            return results[-1]
        assert len(results) == 13 and results[0] == read_log(0)
        return call("read_attachment", id=re.search(r'id "(\w+)"', results[1])[1], search="4.80 ")

    calls = [("read_log", {"page": page}) for page in (0, *range(4, 1800, 150))]
    model.script(FakeReply(calls=calls), read_the_rest)
    tools = [read_log, set_context(8000)] if is_known else [read_log]
    assert "4.80 worker ready" in agent(*tools)("Read them.").answer


@pytest.mark.parametrize("padding", [0, 1500])
def test_steering_still_comes_after_its_question(agent, model, padding):
    model.window = 8000
    worker = agent(read_log, set_context(8000), max_steps=100, save=True)

    def step(number):
        if number == 1:
            worker.steer("No, deploy to staging." + " Really." * padding)
        return call("read_log", page=number)

    script_steps(model, 20, step)
    assert worker("Deploy to production.").answer == "Done."
    is_in_order = model.last.index("Deploy to production.") < model.last.index("No, deploy to staging.")
    assert is_in_order or (padding and "came later" in model.last)
    assert read_journal(saved_files()[0]).conversation.messages == worker.messages


def test_a_prompt_that_nearly_fills_the_window_is_not_summarised_at_every_step(agent, model):
    model.window = 8000
    script_steps(model, 25, lambda step: call("read_log", page=150 * step))
    assert agent(read_log, set_context(8000), system="rule " * 3400, max_steps=30)("Go.").answer == "Done."
    assert len(list_summary_requests(model)) <= 10


@pytest.mark.parametrize("message", ["Limit 5000, Requested 150000.", "Request too large."])
def test_a_conversation_far_over_a_rate_limit_is_summarised_until_it_fits(agent, model, message):
    worker = agent(read_log, max_steps=200)
    script_steps(model, 100)
    worker("Go.")
    script_size_limit(model, failure(429, message), 5000)
    assert worker("Go on.").answer == "Fine."


@pytest.mark.parametrize(
    ("name", "tokens", "is_summarised"),
    [
        ("anthropic:claude-haiku-4-5", 190_000, True),
        ("anthropic:claude-haiku-4-5", 120_000, False),
        ("anthropic:claude-sonnet-5-6", 950_000, True),
        ("anthropic:claude-sonnet-5-6", 400_000, False),
        ("openai-chat:gpt-4", 7800, True),
        ("openai-responses:gpt-6-luna", 260_000, True),  # its price rises above 272,000
        ("anthropic:claude-haiku-5-5", 95_000, True),  # and this one's above 100,000
        ("anthropic:claude-haiku-5-5", 60_000, False),
        ("openai-chat:unlisted", 950_000, False),
    ],
)
def test_a_hosted_model_is_summarised_before_its_window_fills_or_its_price_rises(
    model, name, tokens, is_summarised
):
    script_answers(model, tokens)
    run("ask", "-m", name, "first")
    run("ask", "-c", "second")
    assert bool(list_summary_requests(model)) == is_summarised


@pytest.mark.parametrize("context", ['"full"', "1000000"])
def test_the_user_may_ask_for_the_full_window(agent, model, context):
    name = "anthropic:claude-haiku-5-5"
    worker = agent(set_context(context, name), model=name)
    script_answers(model, 500_000)
    worker("first")
    script_answers(model, 900_000)
    worker("second")
    assert not list_summary_requests(model)
    worker("third")
    assert list_summary_requests(model)


def test_a_question_above_the_price_tier_is_not_summarised_at_every_step(agent, model):
    model.window = 1_000_000
    script_steps(model, 5)
    result = agent(read_log, model="claude-haiku-5-5")(
        "Read it.", files=write("a.txt", "some words\n" * 45_000)
    )
    assert result.answer == "Done." and not list_summary_requests(model)


def test_a_failed_summary_for_the_price_tier_does_not_end_the_run(agent, model):
    worker = agent(model="claude-haiku-5-5")
    model.script(FakeReply("Fine.", tokens=95_000), FakeReply("", stop="refusal"), "Fine.")
    worker("first")
    assert worker("second").answer == "Fine." and len(worker.messages) == 4


@pytest.mark.parametrize(("context", "words"), [(4000, 200), (32_000, 1000), (128_000, 4000)])
def test_the_summarys_length_grows_with_the_window(agent, model, context, words):
    worker = agent(set_context(context))
    worker("first")
    worker.compact(print)
    assert f"at most {words} words" in model.last


@pytest.mark.parametrize("summary", ["word " * 900, "很长" * 900])
def test_a_summary_that_is_far_too_long_is_asked_for_again(agent, model, summary):
    worker = agent(set_context(4000))
    worker("first")
    model.script(summary, "Short.")
    assert worker.compact(print).text.startswith("Short.")


def test_compact_passes_on_what_to_keep(model):
    run("chat", stdin="first\n/compact keep the {schema} of table X\n")
    assert "keep the {schema} of table X" in system_in(model.requests[-1])


@pytest.mark.parametrize("reply", [failure(400, "no"), FakeReply("cut", stop="length"), FakeReply("")])
def test_a_failed_summary_leaves_the_conversation_as_it_was(agent, model, reply):
    worker = agent(set_context(10_000), save=True)
    model.script(FakeReply("Fine.", tokens=9000), reply)
    worker("first")
    before = list(worker.messages)
    assert worker("second").exit_code in (3, 4)
    assert worker.messages[:2] == before
    assert read_journal(saved_files()[0]).conversation.messages == worker.messages


def script_size_limit(model, error, max_tokens=9000):
    def respond(body):
        if count_tokens(body) > max_tokens:
            return error
        return FakeReply("A summary." if is_summary_request(body) else "Fine.", tokens=count_tokens(body))

    model.script(respond)


@pytest.mark.parametrize(
    "error",
    [
        failure(
            429, "Request too large for m (TPM): Limit 200000, Requested 202304.", code="rate_limit_exceeded"
        ),
        failure(429, "Tokens per minute: limit 60,000, requested 61,001. Try again in 5s."),
        failure(400, "Prompt exceeds max length"),
        failure(400, "请求内容过长"),
        failure(422, "Unprocessable entity", param="messages"),
        failure(413, "Entity"),
    ],
)
def test_an_overflow_is_recognised_by_its_status_and_the_requests_size(agent, model, error):
    script_size_limit(model, error)
    worker = agent()
    assert [worker(f"{number} " + "word " * 800).answer for number in range(10)] == ["Fine."] * 10
    assert worker.messages[0].kind == "summary"


def test_a_long_file_is_cut_after_an_unexplained_rejection(agent, model):
    script_size_limit(model, failure(400, "Bad request"))
    assert agent()("Read it.", files=write("a.txt", "some words\n" * 9000)).answer == "Fine."
    assert "only the start and the end" in model.last


def test_a_rejection_that_a_summary_does_not_cure_leaves_the_conversation_as_it_was(agent, model):
    worker = agent()
    model.script(FakeReply("Fine.", tokens=50_000))
    worker("first")
    model.script(lambda body: "A summary." if is_summary_request(body) else failure(400, "Wrong region"))
    result = worker("second")
    assert result.exit_code == 3 and "Wrong region" in result.error
    assert [message.text for message in worker.messages] == ["first", "Fine.", "second"]


@pytest.mark.parametrize(
    ("name", "tokens", "error"),
    [
        (CHAT, 500, failure(400, "Wrong region")),
        ("openai-chat:gpt-6-luna", 50_000, failure(400, "Wrong region")),
        (CHAT, 50_000, failure(400, "Invalid value", param="seed")),
        (CHAT, 50_000, failure(400, "Unknown parameter: 'foo'")),
    ],
)
def test_a_rejection_with_another_likely_cause_costs_no_summary(agent, model, name, tokens, error):
    worker = agent(model=name)
    model.script(FakeReply("Fine.", tokens=tokens), error)
    worker("first")
    assert worker("second").exit_code == 3 and len(model.requests) == 2


def test_a_prompt_larger_than_the_window_is_a_clear_error(model):
    script_size_limit(model, failure(400, "prompt is too long"), 4000)
    with Agent(tools=set_context(4000), system="rule " * 5000) as worker:
        result = worker("Hi")
        assert result.exit_code == 4 and not worker.messages
    assert "context of 4,000 tokens" in result.error and "prompt and tools have about 6," in result.error


def test_usage_shows_the_context_and_the_cached_share(model):
    model.script(FakeReply("Fine.", tokens=49_990, cache_read=40_000))
    shown = run("chat", "-m", "claude-haiku-5-5", stdin="Hi\n/usage\n").stderr
    assert "40,000 cached, 80%" in shown and "50,000 of 100,000 tokens (50%)" in shown
    assert "1,000,000" in shown


def test_a_short_run_does_not_load_the_price_list(model):
    model.script(call("calculate", expression="1"), "1")
    report = run("ask", "-m", "claude-haiku-4-5", "hi", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "anthropic" in report and "genai_prices" not in report
