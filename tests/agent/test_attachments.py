"""Images, PDFs, documents and directories: how they are sent to the model, and how they are saved."""

import json
import os
import random
import sys
from pathlib import Path

import pytest
from PIL import Image

from reactcli import Agent, ReactError
from tests.support.command import run, saved_files, write
from tests.support.documents import make_docx, make_image, make_pdf, truncate_file, write_raw_file
from tests.support.model import CHAT, WIRES, FakeReply, call, failure, media_in, results_in
from tests.support.server import Response


@pytest.fixture
def samples():
    """Write a.png and a.pdf, and return the media type and bytes of each."""
    return [("image/png", make_image().read_bytes()), ("application/pdf", make_pdf().read_bytes())]


def write_text_only_config(capability="images"):
    """Write an agent file that turns off one capability of the model, and return its path."""
    return write("plain.toml", f'[models."{CHAT}"]\n{capability} = false\n[tools.read_file]')


def saved_blobs():
    return list(Path(os.environ["REACTCLI_HOME"]).glob("**/*.files/*"))


@pytest.mark.parametrize("protocol", ["native", "text"])
def test_files_in_a_question_reach_the_model(protocol, wire, model, agent, samples):
    model.script("Answer: Red.")
    agent(protocol=protocol)("What?", files=["a.png", "a.pdf"])
    assert media_in(model.requests[0]) == samples and "4217 euros" not in model.last


def test_files_in_the_results_of_parallel_calls_reach_the_model(wire, model, agent, samples):
    model.script(FakeReply(calls=[("read_file", {"path": name}) for name in ("a.png", "a.pdf")]), "Seen.")
    result = agent("read_file", allow=["read_file"])("Look")
    assert media_in(model.requests[1]) == samples
    assert result.steps[0].calls[0].observation == '<file name="a.png" is="an image, 40x30"/>'


def test_a_file_in_a_result_reaches_the_model_with_the_text_protocol(model, agent, samples):
    model.script("Action: read_file: a.png", "Answer: Seen.")
    agent("read_file", protocol="text")("Look")
    assert media_in(model.requests[1]) == samples[:1]


@pytest.mark.parametrize("arguments", [["What?"], ["What?", "-f", "-"], []])
def test_a_file_can_be_attached_from_stdin(arguments, model, samples):
    run("ask", *arguments, stdin=samples[1][1])
    assert media_in(model.requests[0]) == samples[1:]


def test_a_file_can_be_attached_with_a_mention(model, samples):
    assert "Attached a.png (an image, 40x30)" in run("chat", stdin="See @a.png.\n/retry\n").stderr
    assert [media_in(body) for body in model.requests] == [samples[:1]] * 2


def test_fetched_files_are_recognised_whatever_their_content_type(model, agent, serve, samples):
    site = serve(lambda request: Response(Path(request.path[1:]).read_bytes(), content_type="text/html"))
    names = ["a.png", "a.pdf", make_docx().name]
    model.script(FakeReply(calls=[("fetch_url", {"url": f"{site.url}/{name}"}) for name in names]), "Seen.")
    agent(write("a.toml", '[tools.fetch_url]\nallow_private = true\napprove = "never"'))("Look")
    assert media_in(model.requests[1]) == samples and "| Oak | 12 |" in model.last


def test_files_from_an_mcp_server_reach_the_model(wire, model, agent, samples):
    write(
        "server.py",
        """
        import base64, pathlib
        from mcp.server import MCPServer
        from mcp.types import BlobResourceContents, EmbeddedResource, ImageContent
        server = MCPServer("s")
        def read(name): return base64.b64encode(pathlib.Path(name).read_bytes()).decode()
        @server.tool(structured_output=False)
        def show():
            blob = BlobResourceContents(uri="file:///a.pdf", blob=read("a.pdf"))
            image = ImageContent(data=read("a.png"), mime_type="image/jpeg")
            return ["Here.", image, EmbeddedResource(resource=blob)]
        server.run()
        """,
    )
    model.script(call("s_show"), "Seen.")
    agent(write("a.toml", f'[tools.s]\nmcp = ["{sys.executable}", "server.py"]\napprove = "never"'))("Look")
    assert media_in(model.requests[1]) == samples and "Here." in model.last


def test_files_from_python_tools_reach_the_model(model, agent, samples):
    def chart():
        return {"title": "Sales", "files": [data for _, data in samples], "live": Image.new("RGB", (5, 5))}

    def noise():
        return random.Random(1).randbytes(3000)

    model.script(FakeReply(calls=[("chart", {}), ("noise", {})]), "Seen.")
    first, second = agent(chart, noise)("Look").steps[0].calls
    assert media_in(model.requests[1])[:2] == samples and len(media_in(model.requests[1])) == 3
    assert "Sales" in first.observation and second.observation == "[3,000 bytes of binary data, not shown]"


@pytest.mark.parametrize("command", ["cat a.png", "cat a.pdf", "head -c 90000 /bin/sh"])
def test_a_commands_binary_output_is_not_sent(command, load, samples):
    assert load("[tools.shell]\napprove = 'never'")("shell", command=command).text.endswith(
        "data, not shown]"
    )


@pytest.mark.parametrize("mention", ['@"a b.png"', "@'a b.png'", "(@a\\ b.png)"])
def test_a_mention_may_have_spaces(mention, model):
    make_image("a b.png")
    run("chat", stdin=f"See {mention}\n")
    assert media_in(model.requests[0])


def test_a_batch_asks_one_question_of_each_file(model, samples):
    run("batch", write("q.csv", "file\na.png\na.pdf"), "--attach", "file", "--template", "Describe it")
    assert [media_in(body) for body in model.requests] == [samples[:1], samples[1:]]


def test_a_model_without_pdf_support_gets_the_text(model):
    make_pdf(pages=["The total is 4217 euros.", None])
    model.script("4217, or 99.")
    done = run("ask", "-t", write_text_only_config("pdfs"), "Total?", "-f", "a.pdf", "--json")
    assert "[page 1]\\nThe total is 4217 euros.\\n\\n[page 2]\\n(no text on this page)" in model.last
    assert not media_in(model.requests[0]) and done.json["ungrounded"] == ["99"]


def test_numbers_may_come_from_a_pdf_or_a_picture(model, agent, samples):
    model.script("4217, or 99.")
    assert agent()("?", files="a.pdf").ungrounded == ["99"] and agent()("?", files="a.png").ungrounded == []


@pytest.mark.parametrize("make", [make_image, lambda: make_pdf(pages=[None])])
def test_a_picture_for_a_text_only_model_is_an_error(make, model):
    file = make()
    stderr = run("ask", "-t", write_text_only_config(), "What?", "-f", file, code=2).stderr
    assert file.name in stderr and "no text" in stderr and not model.received and not saved_files()
    model.script(call("read_file", path=file.name), "I cannot.")
    assert f"does not get {file.name}" in run("ask", "-t", write_text_only_config(), "What?").stderr
    assert "Error" in results_in(model.requests[1])[0] and not media_in(model.requests[1])


def test_a_server_that_rejects_a_pdf_gets_its_text(model, agent, samples):
    model.script(lambda body: failure(400, "invalid content type: file") if media_in(body) else "Fine.")
    assistant = agent()
    assert [assistant("?", files="a.pdf").answer, assistant("More").answer] == ["Fine."] * 2
    assert len(model.requests) == 3 and "4217" in model.last


def test_a_conversation_continues_after_the_server_rejects_an_image(model, samples):
    model.script(lambda body: failure(400, "image input is not supported") if media_in(body) else "Fine.")
    assert "takes no images" in run("ask", "What?", "-f", "a.png", code=2).stderr
    assert run("ask", "-c", "Never mind").stdout == "Fine.\n"


def test_a_pdf_that_providers_reject_is_sent_as_text(model, agent):
    from reportlab.lib.pdfencrypt import StandardEncryption

    make_pdf("long.pdf", ["Words"] * 101)
    make_pdf("locked.pdf", encrypt=StandardEncryption("", "owner", canCopy=0))
    agent()("?", files=["long.pdf", "locked.pdf"])
    assert not media_in(model.requests[0]) and "[page 101]" in model.last and "4217" in model.last


@pytest.mark.parametrize("name", ["b.txt", "b.jpg", "b.docx"])
def test_the_content_overrides_a_wrong_file_extension(name, model, samples):
    done = run("ask", "?", "-f", write_raw_file(name, samples[1][1]))
    assert f"{name} is PDF" in done.stderr and media_in(model.requests[0]) == samples[1:]


def test_attachments_are_saved_once_and_outlive_their_originals(model, samples):
    run("ask", "-m", WIRES[0], "What?", "-f", "a.png", "-f", "a.pdf")
    run("ask", "-c", "And now?", "-f", "a.png")
    for name in ("a.png", "a.pdf"):
        os.remove(name)
    assert sorted(path.read_bytes() for path in saved_blobs()) == sorted(data for _, data in samples)
    assert {path.stat().st_mode & 0o777 for path in saved_blobs()} == {0o600}
    for name in WIRES[1:]:
        run("ask", "-c", "-m", name, "Again")
        assert media_in(model.requests[-1]) == [*samples, samples[0]]
    run("ask", "-c", "-t", write_text_only_config(), "Again")
    assert not media_in(model.requests[-1]) and "4217" in model.last
    (saved,) = saved_files()
    assert saved.stat().st_size < 20_000
    assert (
        '<img alt="a.png" src="data:image/png'
        in run("history", "export", saved.stem, "--format", "html").stdout
    )
    assert len(run("history", "export", saved.stem, "--format", "json").json["files"]) == 2
    run("history", "delete", saved.stem)
    assert not list(saved.parent.iterdir())


def test_a_damaged_saved_copy_affects_only_that_file(model, samples):
    run("ask", "What?", "-f", "a.png")
    saved_blobs()[0].write_bytes(bytes(len(samples[0][1])))
    run("ask", "-c", "Again")
    assert "missing or damaged" in model.last and not media_in(model.requests[1])


def test_a_recording_cannot_point_at_another_file(model, samples):
    run("ask", "What?", "-f", "a.png", "--record", "r.jsonl")
    (copy,) = Path("r.jsonl.files").iterdir()
    write("r.jsonl", Path("r.jsonl").read_text().replace(copy.name, "../a.png"))
    assert "damaged at line" in run("replay", "r.jsonl", code=2).stderr


def test_a_recording_has_its_own_copies_and_replay_compares_them(model, samples):
    model.script(call("read_file", path="a.png"), "Red.")
    run(
        "ask",
        "-t",
        write("t.toml", "[tools.read_file]"),
        "?",
        "-f",
        "a.pdf",
        "--record",
        "r.jsonl",
        "--no-save",
    )
    os.remove("a.pdf")
    run("replay", "r.jsonl")
    blue = make_image(colour="blue").read_bytes()
    assert "a.png has the id" in run("replay", "r.jsonl", code=1).stdout
    run("replay", "r.jsonl", "--update")
    assert {path.read_bytes() for path in Path("r.jsonl.files").iterdir()} == {blue, samples[1][1]}


def test_a_job_key_is_bound_to_the_bytes_of_its_attachments(model, samples):
    for _ in range(2):
        run("ask", "--key", "k", "What?", "-f", "a.png")
    make_image(colour="blue")
    assert "other attachments" in run("ask", "--key", "k", "What?", "-f", "a.png", code=2).stderr
    assert len(model.requests) == 1


def test_the_cost_limit_counts_attachments(model, agent):
    file = write("a.toml", f'[models."{CHAT}"]\nprice = {{ input = 10, output = 0 }}')
    assert agent(file, max_cost=0.1)("?").status == "answered"
    assert agent(file, max_cost=0.1)("?", files=make_image(size=(2000, 2000))).status == "limit"


def test_compaction_counts_attachments_and_leaves_them_readable(model, agent):
    make_image(size=(1500, 1500))
    assistant = agent(write("a.toml", f'[models."{CHAT}"]\ncontext = 6000'))
    model.script(FakeReply("Red.", tokens=3200), "A summary.", call("read_attachment", id="a.png"), "Both.")
    assistant("One", files="a.png")
    assert assistant("Two", files=make_image("b.png", size=(1200, 1200))).answer == "Both."
    assert [len(media_in(body)) for body in model.requests] == [1, 0, 1, 2]


def test_older_images_are_dropped_when_a_request_is_full(model, agent):
    Path("shots").mkdir()
    for number in range(60):
        make_image(f"shots/{number}.png", size=(number + 1, 1))
    assistant = agent()
    assistant("One", files="shots")
    assistant("Two", files="shots")
    assert len(media_in(model.requests[1])) == 100 and "fill the request" in model.last
    with pytest.raises(ReactError, match="at most 100 images"):
        assistant("Three", files=["shots", "shots"])


@pytest.mark.parametrize("argument", ["p", "p/", "p/**/*"])
def test_a_directory_or_glob_omits_ignored_secret_and_unusable_files(argument, model):
    for name in ("a.py", "sub/b.py", "out/c.py", "d.log", "id_rsa", "node_modules/e.js", "../outside.txt"):
        write(f"p/{name}", f"inside {Path(name).name}")
    write("p/.gitignore", "out/\n*.log")
    write_raw_file("p/f.bin", b"\0\1\2")
    Path("p/link.txt").symlink_to("../outside.txt")
    stderr = run("ask", "?", "-f", argument).stderr
    assert (
        all(f"inside {name}" in model.last for name in ("a.py", "b.py"))
        and model.last.count("\\ninside ") == 2
    )
    assert all(name in stderr for name in ("id_rsa", "f.bin", "link.txt"))


def test_a_glob_that_matches_only_ignored_files_attaches_them(model):
    write(".gitignore", "*.log")
    write("a.log", "the log")
    run("ask", "?", "-f", "*.log")
    assert "the log" in model.last


def test_a_batch_column_names_files(model):
    Path("in").mkdir()
    image = make_image("in/a.png").read_bytes()
    truncate_file(make_pdf("in/bad.pdf"))
    write("in/q.csv", "question,Scan\nOne,a.png\nTwo,\nThree,bad.pdf\n")
    rows = run("batch", "in/q.csv", "--attach", "scan", code=1).rows
    assert [media_in(body) for body in model.requests] == [[("image/png", image)], []]
    assert "truncated" in rows[2]["error"] and rows[0]["input"] == {"Scan": "a.png"}


@pytest.mark.parametrize(("cell", "message"), [("gone.png", "no such file"), (".env", "may hold keys")])
def test_a_batchs_files_are_checked_before_any_question(cell, message, model):
    write(".env", "A=b")
    rows = [{"question": "One", "file": [make_image().name]}, {"question": "Two", "file": cell}]
    write("q.jsonl", "\n".join(map(json.dumps, rows)))
    assert message in run("batch", "q.jsonl", "--attach", "file", code=2).stderr and not model.received
    assert "Did you mean 'file'" in run("batch", "q.jsonl", "--attach", "fil", code=2).stderr


def test_a_batch_leaves_no_copies_behind(model, samples):
    model.script(call("calculate", expression="1"), "Done.")
    run("batch", write("q.csv", "question,file\nOne,a.png"), "--attach", "file", "--output", "out.jsonl")
    assert not saved_blobs()


def test_a_sub_agents_attachments_are_saved_too(model, samples):
    write("agents/eye.toml", 'description = "Looks"\n[tools.read_file]')
    model.script(call("eye", task="Look"), call("read_file", path="a.png"), "Red.", "It is red.")
    with Agent(tools=write("a.toml", '[tools.eye]\nagent = "eye"'), save=True) as parent:
        parent("?")
    assert [len(media_in(body)) for body in model.requests] == [0, 0, 1, 0] and len(saved_blobs()) == 1


def test_an_unsupported_image_does_not_stop_a_question_about_its_directory(model):
    write("p/a.py", "pass")
    make_image("p/logo.png")
    assert "does not get p/logo.png" in run("ask", "-t", write_text_only_config(), "?", "-f", "p").stderr
    os.remove("p/a.py")
    run("ask", "-t", write_text_only_config(), "?", "-f", "p", code=2)


@pytest.mark.parametrize(
    "error_response",
    [failure(400, "You uploaded an unsupported image."), failure(429, "See the documentation.")],
)
def test_an_error_in_one_row_does_not_disable_attachments(error_response, model, samples):
    model.script(error_response, "Fine.")
    make_pdf(pages=[None])
    name = "a.png" if error_response.status == 400 else "a.pdf"
    questions = write("q.csv", f"question,f\nOne,{name}\nTwo,{name}")
    first, second = run("batch", questions, "--attach", "f", "--retries", 0, code=1).rows
    assert "The provider said" in first["error"] and second["answer"] and media_in(model.requests[1])


def test_a_batch_output_cannot_be_resumed_with_other_attachments(model, samples):
    flags = ["batch", write("q.csv", "question,f,g\nOne,a.png,a.pdf"), "--output", "o.jsonl", "--attach"]
    run(*flags, "f")
    assert "other questions" in run(*flags, "g", code=2).stderr
