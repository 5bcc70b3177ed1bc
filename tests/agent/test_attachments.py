"""Images, PDFs, documents and folders: how they reach the model, and how they are kept."""

import json
import os
import random
import sys
from pathlib import Path

import pytest
from PIL import Image

from reactcli import Agent, ReactError
from tests.support.command import run, saved_files, write
from tests.support.documents import cut, pdf, picture, raw, word
from tests.support.model import CHAT, WIRES, Say, call, failure, media_in, results_in
from tests.support.server import Response


@pytest.fixture
def both():
    return [("image/png", picture().read_bytes()), ("application/pdf", pdf().read_bytes())]


def text_only(fact="images"):
    return write("plain.toml", f'[models."{CHAT}"]\n{fact} = false\n[tools.read_file]')


def blobs():
    return list(Path(os.environ["REACTCLI_HOME"]).glob("**/*.files/*"))


@pytest.mark.parametrize("protocol", ["native", "text"])
def test_in_a_question(protocol, wire, model, agent, both):
    model.script("Answer: Red.")
    agent(protocol=protocol)("What?", files=["a.png", "a.pdf"])
    assert media_in(model.requests[0]) == both and "4217 euros" not in model.last


def test_in_the_results_of_parallel_calls(wire, model, agent, both):
    model.script(Say(calls=[("read_file", {"path": name}) for name in ("a.png", "a.pdf")]), "Seen.")
    result = agent("read_file", allow=["read_file"])("Look")
    assert media_in(model.requests[1]) == both
    assert result.steps[0].calls[0].observation == '<file name="a.png" is="an image, 40x30"/>'


def test_in_a_result_by_the_text_protocol(model, agent, both):
    model.script("Action: read_file: a.png", "Answer: Seen.")
    agent("read_file", protocol="text")("Look")
    assert media_in(model.requests[1]) == both[:1]


@pytest.mark.parametrize("words", [["What?"], ["What?", "-f", "-"], []])
def test_from_stdin(words, model, both):
    run("ask", *words, stdin=both[1][1])
    assert media_in(model.requests[0]) == both[1:]


def test_from_a_mention(model, both):
    assert "Attached a.png (an image, 40x30)" in run("chat", stdin="See @a.png.\n/retry\n").stderr
    assert [media_in(each) for each in model.requests] == [both[:1]] * 2


def test_from_the_web_whatever_the_server_calls_it(model, agent, serve, both):
    site = serve(lambda each: Response(Path(each.path[1:]).read_bytes(), content_type="text/html"))
    names = ["a.png", "a.pdf", word().name]
    model.script(Say(calls=[("fetch_url", {"url": f"{site.url}/{name}"}) for name in names]), "Seen.")
    agent(write("a.toml", '[tools.fetch_url]\nallow_private = true\napprove = "never"'))("Look")
    assert media_in(model.requests[1]) == both and "| Oak | 12 |" in model.last


def test_from_an_mcp_server(wire, model, agent, both):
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
    assert media_in(model.requests[1]) == both and "Here." in model.last


def test_from_python_tools(model, agent, both):
    def chart():
        return {"title": "Sales", "files": [data for _, data in both], "live": Image.new("RGB", (5, 5))}

    def noise():
        return random.Random(1).randbytes(3000)

    model.script(Say(calls=[("chart", {}), ("noise", {})]), "Seen.")
    first, second = agent(chart, noise)("Look").steps[0].calls
    assert media_in(model.requests[1])[:2] == both and len(media_in(model.requests[1])) == 3
    assert "Sales" in first.observation and second.observation == "[3,000 bytes of binary data, not shown]"


@pytest.mark.parametrize("command", ["cat a.png", "cat a.pdf", "head -c 90000 /bin/sh"])
def test_a_commands_binary_output_is_not_sent(command, load, both):
    assert load("[tools.shell]\napprove = 'never'")("shell", command=command).text.endswith(
        "data, not shown]"
    )


@pytest.mark.parametrize("mention", ['@"a b.png"', "@'a b.png'", "(@a\\ b.png)"])
def test_a_mention_may_have_spaces(mention, model):
    picture("a b.png")
    run("chat", stdin=f"See {mention}\n")
    assert media_in(model.requests[0])


def test_a_batch_asks_one_question_of_each_file(model, both):
    run("batch", write("q.csv", "file\na.png\na.pdf"), "--attach", "file", "--template", "Describe it")
    assert [media_in(each) for each in model.requests] == [both[:1], both[1:]]


def test_a_model_that_takes_no_pdf_gets_its_text(model):
    pdf(pages=["The total is 4217 euros.", None])
    model.script("4217, or 99.")
    done = run("ask", "-t", text_only("pdfs"), "Total?", "-f", "a.pdf", "--json")
    assert "[page 1]\\nThe total is 4217 euros.\\n\\n[page 2]\\n(no text on this page)" in model.last
    assert not media_in(model.requests[0]) and done.json["ungrounded"] == ["99"]


def test_numbers_may_come_from_a_pdf_or_a_picture(model, agent, both):
    model.script("4217, or 99.")
    assert agent()("?", files="a.pdf").ungrounded == ["99"] and agent()("?", files="a.png").ungrounded == []


@pytest.mark.parametrize("make", [picture, lambda: pdf(pages=[None])])
def test_a_picture_for_a_text_only_model_is_an_error(make, model):
    file = make()
    refusal = run("ask", "-t", text_only(), "What?", "-f", file, code=2).stderr
    assert file.name in refusal and "no text" in refusal and not model.received and not saved_files()
    model.script(call("read_file", path=file.name), "I cannot.")
    assert f"does not get {file.name}" in run("ask", "-t", text_only(), "What?").stderr
    assert "Error" in results_in(model.requests[1])[0] and not media_in(model.requests[1])


def test_a_server_that_refuses_a_pdf_gets_its_text(model, agent, both):
    model.script(lambda body: failure(400, "invalid content type: file") if media_in(body) else "Fine.")
    talker = agent()
    assert [talker("?", files="a.pdf").answer, talker("More").answer] == ["Fine."] * 2
    assert len(model.requests) == 3 and "4217" in model.last


def test_a_server_that_refuses_an_image_does_not_sink_the_conversation(model, both):
    model.script(lambda body: failure(400, "image input is not supported") if media_in(body) else "Fine.")
    assert "takes no images" in run("ask", "What?", "-f", "a.png", code=2).stderr
    assert run("ask", "-c", "Never mind").stdout == "Fine.\n"


def test_a_pdf_that_providers_refuse_goes_as_text(model, agent):
    from reportlab.lib.pdfencrypt import StandardEncryption

    pdf("long.pdf", ["Words"] * 101)
    pdf("locked.pdf", encrypt=StandardEncryption("", "owner", canCopy=0))
    agent()("?", files=["long.pdf", "locked.pdf"])
    assert not media_in(model.requests[0]) and "[page 101]" in model.last and "4217" in model.last


@pytest.mark.parametrize("name", ["b.txt", "b.jpg", "b.docx"])
def test_the_content_decides_where_the_name_lies(name, model, both):
    done = run("ask", "?", "-f", raw(name, both[1][1]))
    assert f"{name} is PDF" in done.stderr and media_in(model.requests[0]) == both[1:]


def test_they_are_kept_once_and_outlive_their_originals(model, both):
    run("ask", "-m", WIRES[0], "What?", "-f", "a.png", "-f", "a.pdf")
    run("ask", "-c", "And now?", "-f", "a.png")
    for name in ("a.png", "a.pdf"):
        os.remove(name)
    assert sorted(each.read_bytes() for each in blobs()) == sorted(data for _, data in both)
    assert {each.stat().st_mode & 0o777 for each in blobs()} == {0o600}
    for name in WIRES[1:]:
        run("ask", "-c", "-m", name, "Again")
        assert media_in(model.requests[-1]) == [*both, both[0]]
    run("ask", "-c", "-t", text_only(), "Again")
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


def test_a_lost_copy_costs_only_that_file(model, both):
    run("ask", "What?", "-f", "a.png")
    blobs()[0].write_bytes(bytes(len(both[0][1])))
    run("ask", "-c", "Again")
    assert "missing or damaged" in model.last and not media_in(model.requests[1])


def test_a_recording_cannot_point_at_another_file(model, both):
    run("ask", "What?", "-f", "a.png", "--record", "r.jsonl")
    (copy,) = Path("r.jsonl.files").iterdir()
    write("r.jsonl", Path("r.jsonl").read_text().replace(copy.name, "../a.png"))
    assert "damaged at line" in run("replay", "r.jsonl", code=2).stderr


def test_a_recording_has_its_own_copies_and_replay_compares_them(model, both):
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
    blue = picture(colour="blue").read_bytes()
    assert "a.png has the id" in run("replay", "r.jsonl", code=1).stdout
    run("replay", "r.jsonl", "--update")
    assert {each.read_bytes() for each in Path("r.jsonl.files").iterdir()} == {blue, both[1][1]}


def test_a_key_stands_for_the_bytes_of_its_files(model, both):
    for _ in range(2):
        run("ask", "--key", "k", "What?", "-f", "a.png")
    picture(colour="blue")
    assert "other attachments" in run("ask", "--key", "k", "What?", "-f", "a.png", code=2).stderr
    assert len(model.requests) == 1


def test_a_cost_limit_counts_them(model, agent):
    file = write("a.toml", f'[models."{CHAT}"]\nprice = {{ input = 10, output = 0 }}')
    assert agent(file, max_cost=0.1)("?").status == "answered"
    assert agent(file, max_cost=0.1)("?", files=picture(size=(2000, 2000))).status == "limit"


def test_compaction_counts_them_and_leaves_them_readable(model, agent):
    picture(size=(1500, 1500))
    talker = agent(write("a.toml", f'[models."{CHAT}"]\ncontext = 6000'))
    model.script(Say("Red.", tokens=3200), "A summary.", call("read_attachment", id="a.png"), "Both.")
    talker("One", files="a.png")
    assert talker("Two", files=picture("b.png", size=(1200, 1200))).answer == "Both."
    assert [len(media_in(each)) for each in model.requests] == [1, 0, 1, 2]


def test_older_images_make_way_when_a_request_is_full(model, agent):
    Path("shots").mkdir()
    for number in range(60):
        picture(f"shots/{number}.png", size=(number + 1, 1))
    talker = agent()
    talker("One", files="shots")
    talker("Two", files="shots")
    assert len(media_in(model.requests[1])) == 100 and "fill the request" in model.last
    with pytest.raises(ReactError, match="at most 100 images"):
        talker("Three", files=["shots", "shots"])


@pytest.mark.parametrize("given", ["p", "p/", "p/**/*"])
def test_a_folder_or_glob_leaves_out_what_is_ignored_secret_or_unusable(given, model):
    for name in ("a.py", "sub/b.py", "out/c.py", "d.log", "id_rsa", "node_modules/e.js", "../outside.txt"):
        write(f"p/{name}", f"inside {Path(name).name}")
    write("p/.gitignore", "out/\n*.log")
    raw("p/f.bin", b"\0\1\2")
    Path("p/link.txt").symlink_to("../outside.txt")
    warned = run("ask", "?", "-f", given).stderr
    assert (
        all(f"inside {name}" in model.last for name in ("a.py", "b.py"))
        and model.last.count("\\ninside ") == 2
    )
    assert all(name in warned for name in ("id_rsa", "f.bin", "link.txt"))


def test_a_glob_of_ignored_files_alone_means_them(model):
    write(".gitignore", "*.log")
    write("a.log", "the log")
    run("ask", "?", "-f", "*.log")
    assert "the log" in model.last


def test_a_batch_column_names_files(model):
    Path("in").mkdir()
    image = picture("in/a.png").read_bytes()
    cut(pdf("in/bad.pdf"))
    write("in/q.csv", "question,Scan\nOne,a.png\nTwo,\nThree,bad.pdf\n")
    rows = run("batch", "in/q.csv", "--attach", "scan", code=1).rows
    assert [media_in(each) for each in model.requests] == [[("image/png", image)], []]
    assert "truncated" in rows[2]["error"] and rows[0]["input"] == {"Scan": "a.png"}


@pytest.mark.parametrize(("cell", "words"), [("gone.png", "no such file"), (".env", "may hold keys")])
def test_a_batchs_files_are_checked_before_any_question(cell, words, model):
    write(".env", "A=b")
    rows = [{"question": "One", "file": [picture().name]}, {"question": "Two", "file": cell}]
    write("q.jsonl", "\n".join(map(json.dumps, rows)))
    assert words in run("batch", "q.jsonl", "--attach", "file", code=2).stderr and not model.received
    assert "Did you mean 'file'" in run("batch", "q.jsonl", "--attach", "fil", code=2).stderr


def test_a_batch_leaves_no_copies_behind(model, both):
    model.script(call("calculate", expression="1"), "Done.")
    run("batch", write("q.csv", "question,file\nOne,a.png"), "--attach", "file", "--output", "out.jsonl")
    assert not blobs()


def test_a_sub_agents_files_are_kept_too(model, both):
    write("agents/eye.toml", 'description = "Looks"\n[tools.read_file]')
    model.script(call("eye", task="Look"), call("read_file", path="a.png"), "Red.", "It is red.")
    with Agent(tools=write("a.toml", '[tools.eye]\nagent = "eye"'), save=True) as caller:
        caller("?")
    assert [len(media_in(each)) for each in model.requests] == [0, 0, 1, 0] and len(blobs()) == 1


def test_a_logo_does_not_stop_a_question_about_its_folder(model):
    write("p/a.py", "pass")
    picture("p/logo.png")
    assert "does not get p/logo.png" in run("ask", "-t", text_only(), "?", "-f", "p").stderr
    os.remove("p/a.py")
    run("ask", "-t", text_only(), "?", "-f", "p", code=2)


@pytest.mark.parametrize(
    "fault", [failure(400, "You uploaded an unsupported image."), failure(429, "See the documentation.")]
)
def test_a_fault_of_one_row_does_not_turn_files_off(fault, model, both):
    model.script(fault, "Fine.")
    pdf(pages=[None])
    name = "a.png" if fault.status == 400 else "a.pdf"
    questions = write("q.csv", f"question,f\nOne,{name}\nTwo,{name}")
    first, second = run("batch", questions, "--attach", "f", "--retries", 0, code=1).rows
    assert "The provider said" in first["error"] and second["answer"] and media_in(model.requests[1])


def test_an_output_belongs_to_its_files(model, both):
    flags = ["batch", write("q.csv", "question,f,g\nOne,a.png,a.pdf"), "--output", "o.jsonl", "--attach"]
    run(*flags, "f")
    assert "other questions" in run(*flags, "g", code=2).stderr
