"""The built-in tools that list, read, search and change files."""

import re
from pathlib import Path

import pytest

from reactcli.core.messages import Call, Observation, Reply, User
from reactcli.guard.approval_requests import ApprovalResponse
from reactcli.history.journal import encode, make_header
from reactcli.history.records import End
from reactcli.spec.context import AgentContext
from reactcli.tools.output import split_hint
from tests.support.command import run, shell, write

NAMES = ["list_files", "read_file", "search_files", "write_file", "edit_file"]
TOML = "".join(f"[tools.{name}]\n" for name in NAMES)


@pytest.fixture
def previews():
    return []


@pytest.fixture
def use_denying(load, previews):
    """The file tools, with a user who denies every approval request. Previews go to `previews`."""

    def deny(request):
        previews.append(request.preview)
        return ApprovalResponse(False)

    return load(TOML, AgentContext(approve=deny))


def test_listing_reading_and_searching(load):
    write("src/a.txt", "one\ntwo (2)\nthree\n")
    Path("wide.txt").write_text("twö", "utf-16")
    Path("blob").write_bytes(b"two\0\0\0\1" * 9)
    use = load(TOML)
    assert use("list_files").text == "blob\nsrc/\ntools.toml\nwide.txt"
    assert use("read_file", path="src/a.txt", start_line=2, end_line=2).text == "two (2)\n"
    assert "has 3 lines" in use("read_file", path="src/a.txt", start_line=9).text
    assert "binary" in use("read_file", path="blob").text
    assert use("search_files", pattern="^tw").text == "wide.txt:1: twö\nsrc/a.txt:2: two (2)"
    assert use("search_files", pattern="(2").text == "src/a.txt:2: two (2)"


@pytest.mark.parametrize("path", ["../outside.txt", "link", "door/outside.txt", "{parent}/outside.txt"])
def test_nothing_outside_the_root_is_reached(load, workdir, path):
    outside = write("../outside.txt", "private")
    Path("link").symlink_to(outside)
    Path("door").symlink_to("..")
    use, path = load(TOML), path.format(parent=workdir.parent)
    assert use("read_file", path=path).is_unapproved
    for result in (
        use("write_file", path=path, content="x"),
        use("edit_file", path=path, old="private", new="x"),
    ):
        assert "outside the folder" in result.text
    assert use("search_files", pattern="private").text == "No matches." and outside.read_text() == "private"


def test_the_root_is_configurable(load):
    write("data/a.txt", "inside")
    use = load('[tools.read_file]\nroot = "data"')
    assert use("read_file", path="a.txt").text == "inside" and not use("read_file", path="../tools.toml").ok


@pytest.mark.parametrize("name", [".env", "deploy/id_rsa", "server.pem"])
def test_secret_files_need_approval_even_through_a_symlink(use_denying, name):
    write(name, "TOKEN=hunter2")
    Path("notes.txt").symlink_to(name)
    assert {use_denying("read_file", path=path).outcome for path in (name, "notes.txt")} == {"denied"}
    assert use_denying("search_files", pattern="hunter2").text == "No matches."


def test_approval_of_a_change_shows_a_diff(use_denying, previews):
    file = write("a.txt", "keep\nold\n")
    use_denying("edit_file", path="a.txt", old="old", new="new")
    use_denying("write_file", path="a.txt", content="keep\nnew\n")
    assert previews[0] == previews[1] and previews[0].endswith(" keep\n-old\n+new")
    assert file.read_text() == "keep\nold\n"


def test_an_edit_keeps_line_endings_and_permissions(load):
    (file := Path("run.sh")).write_bytes(b"a\r\nb\r\nb\r\n")
    file.chmod(0o755)
    use = load(TOML)
    assert "2 times" in use("edit_file", path="run.sh", old="b", new="c").text
    assert use("edit_file", path="run.sh", old="a\nb", new="c\nd").ok
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (b"c\r\nd\r\nb\r\n", 0o755)
    assert (
        use("write_file", path="new/b.txt", content="é").ok and Path("new/b.txt").read_bytes() == "é".encode()
    )


@pytest.mark.parametrize("target", ["../outside.txt", ".env"])
@pytest.mark.parametrize("path", ["loop/../notes", "ping/../notes", "loop/../door/notes", "detour"])
def test_a_symlink_loop_does_not_bypass_the_path_checks(load, use_denying, target, path):
    private = write(target, "private")
    links = {"loop": "loop", "ping": "pong", "pong": "ping", "door": ".", "detour": "loop/../notes"}
    for name, destination in (links | {"notes": target}).items():
        Path(name).symlink_to(destination)
    use = load(TOML)
    results = [
        use_denying("read_file", path=path),
        use("search_files", pattern="p", path=path),
        use("write_file", path=path, content="x"),
        use("edit_file", path=path, old="private", new="x"),
    ]
    assert all("outside the folder" in result.text for result in results) and private.read_text() == "private"


def test_search_follows_gitignore_unless_the_directory_is_named(load):
    write(".git/HEAD", "")
    write(".gitignore", "dist/\n*.log\n")
    write("src/.gitignore", "!kept.log\n")
    for name in ("dist/a.js", "dist/b.log", "src/a.js", "src/kept.log", "src/other.log"):
        write(name, "needle")
    use = load(TOML)
    for path in (".", "src"):
        assert (
            use("search_files", pattern="needle", path=path).text
            == "src/a.js:1: needle\nsrc/kept.log:1: needle"
        )
    assert use("search_files", pattern="needle", path="dist").text.count("needle") == 2


def test_numbered_pages_contain_every_line_once(load):
    lines = [f"line {number} " + "x" * (number % 90) for number in range(1, 1501)]
    write("long.txt", "\n".join(lines))
    use = load("[tools.read_file]\nline_numbers = true")
    seen = []
    start = 1
    while start:
        page, hint = split_hint(use("read_file", path="long.txt", start_line=start).text)
        seen += page.split("\n")
        assert "of 1500" in hint
        start = re.search(r"start_line=(\d+)|$", hint)[1]
    assert seen == [f"{number}\t{line}" for number, line in enumerate(lines, 1)]
    plain = use("read_file", path="long.txt", line_numbers=False).text
    assert plain.startswith("line 1 x\n") and plain.endswith("in pages.]")


def test_a_recursive_listing_follows_the_ignore_rules(load):
    write(".gitignore", "dist\n")
    for name in ("a.py", "src/b.ts", "src/deep/c.py", "dist/d.py", "node_modules/e.py"):
        write(name, "")
    use = load(TOML)
    assert use("list_files", path="src", recursive=True).text == "src/b.ts\nsrc/deep/c.py"
    assert use("list_files", glob="*.{py,ts}").text == "a.py\nsrc/b.ts\nsrc/deep/c.py"


def test_search_with_a_glob_context_and_any_case(load):
    write("a.py", "zero\none\n  Needle\nneedle\nfour\nfive\nsix\nneedle\n")
    write("b.txt", "needle")
    found = load(TOML)("search_files", pattern="needle", glob="*.py", context=1, ignore_case=True).text
    expected = ["a.py-2- one", "a.py:3:   Needle", "a.py:4: needle", "a.py-5- four", "--", "a.py-7- six"]
    assert found.split("\n") == [*expected, "a.py:8: needle"]


def test_ignored_matches_do_not_crowd_out_the_others_and_the_total_is_reported(load):
    write(".gitignore", "dist/")
    write("dist/a.js", "needle\n" * 1500)
    write("src/a.js", "needle")
    use = load(TOML)
    assert use("search_files", pattern="needle").text == "src/a.js:1: needle"
    assert "there are 1,501 in 2 files" in use("search_files", pattern="needle", include_ignored=True).text


def test_a_match_is_shown_inside_a_long_line_and_in_a_source_file_named_credentials(load):
    write("src/credentials.ts", "const needle = 1")
    write("min.js", "x" * 8000 + "needle" + "y" * 8000)
    first, second = load(TOML)("search_files", pattern="needle").text.split("\n")
    assert "xneedley" in first and len(first) < 400 and second == "src/credentials.ts:1: const needle = 1"


@pytest.mark.parametrize(
    "pattern",
    [
        "caf",
        "café",
        "café?$",
        r"^caf\w$",
        "^caf.$",
        "end$",
        r"\Aend",
        r"end(?!\s)",
        "(?i)CAFÉ",
        "e{,2}nd",
        "^$",
    ],
)
def test_search_results_are_the_same_with_and_without_git(load, monkeypatch, pattern):
    for number, encoding in enumerate(["utf-8", "utf-8-sig", "utf-16", "cp1252"]):
        Path(f"{number}.txt").write_text("café\nLe café de la gare était fermé.\n", encoding)
    Path("sub").mkdir()
    Path("sub/plain").write_bytes(b"caf\nend\n\nmore\n")
    Path("windows").write_bytes(b"caf\r\nend\r\n\r\n")
    use = load(TOML)
    with_git = use("search_files", pattern=pattern).text
    monkeypatch.setenv("PATH", "/nowhere")
    assert with_git == use("search_files", pattern=pattern).text and "No matches" not in with_git


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\nc\n", "b\n", "b\nx\n", b"a\r\nb\nx\nc\n"),
        (b"a\r\nb\nc\n", "b", "b\nx", b"a\r\nb\nx\nc\n"),
        (b"a\r\nb\nc\n", "a", "a\nx", b"a\r\nx\r\nb\nc\n"),
        (b"a\nb\r\nc\n", "a\nb\nc\n", "x\na\nb\nc\n", b"x\na\nb\r\nc\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"\xef\xbb\xbfa\n", "a", "\\1", b"\xef\xbb\xbf\\1\n"),
    ],
)
def test_bytes_outside_an_edit_are_unchanged(load, before, old, new, after):
    (file := Path("a")).write_bytes(before)
    assert load(TOML)("edit_file", path="a", old=old, new=new).ok and file.read_bytes() == after


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_overwriting_a_file_keeps_its_encoding_line_endings_and_hard_links(load, encoding):
    Path("a.csv").write_text("name\r\nLe café de la gare était fermé\r\n", encoding, newline="")
    Path("twin").hardlink_to("a.csv")
    assert load(TOML)("write_file", path="a.csv", content="name\nZoë\n").ok
    assert Path("twin").read_bytes() == "name\r\nZoë\r\n".encode(encoding) and Path("twin").samefile("a.csv")


@pytest.mark.parametrize(
    ("before", "after"),
    [(b"a\r\nb\nc\r\n", "a\r\nb\né\r\n"), ("Größe — naïve\n".encode() * 9 + b"\xff", "a\nb\né\n")],
    ids=["mixed line ends", "damaged UTF-8"],
)
def test_overwriting_a_file_with_mixed_line_endings_or_damaged_utf8(load, before, after):
    Path("a").write_bytes(before)
    assert (
        load(TOML)("write_file", path="a", content="a\nb\né\n").ok
        and Path("a").read_bytes() == after.encode()
    )


def test_overlapping_matches_count_as_two(load):
    write("a", "x\nx\nx\n")
    assert "2 times" in load(TOML)("edit_file", path="a", old="x\nx", new="y").text


def test_files_that_git_tracks_are_found_whatever_their_names(load):
    write(".gitignore", "build/")
    for name in ("pkg/build/a.go", "pkg/build/out.go", "src/venv/b.py", "env/c.py", "env/pyvenv.cfg"):
        write(name, "needle")
    shell("git init -q . && git add -f pkg/build/a.go")
    use, found = load(TOML), ["pkg/build/a.go", "src/venv/b.py"]
    assert use("list_files", glob="{pkg,src}/**/*.{go,py}, *.cfg").text.split("\n") == found
    assert use("search_files", pattern="needle").text.replace(":1: needle", "").split("\n") == found


def test_a_search_without_matches_suggests_possible_reasons(load):
    write("a.py", "add(a, b)")
    write("credentials.json", "add")
    use = load(TOML)
    assert "escape a literal" in use("search_files", pattern="add(a, b)").text
    assert "key file" in use("search_files", pattern="add", path="credentials.json").text


def test_replace_all_and_the_hints_of_a_failed_edit(load):
    file = write("a.py", "def area(r):\n\treturn pi * r * r\n\nx = r\n")
    Path("twin").hardlink_to(file)
    use = load(TOML)
    missed = use("edit_file", path="a.py", old="def area(r):\n    return pi * r*r", new="").text
    assert missed.endswith(r"from line 1, is 'def area(r):\n\treturn pi * r * r']")
    assert "at lines 2, 2, 4" in use("edit_file", path="a.py", old=" r", new=" s").text
    assert use("edit_file", path="a.py", old=" r", new=" s", replace_all=True).text.endswith("3 places.")
    assert Path("twin").read_text() == "def area(r):\n\treturn pi * s * s\n\nx = s\n"


@pytest.mark.parametrize(
    ("real", "asked"),
    [
        ("Shot 9.41\u202fAM.txt", "Shot 9.41 AM.txt"),
        ("Re\u0301sume\u0301/a.md", "Résumé/a.md"),
        ("README", "readme"),
    ],
)
def test_similar_file_names_are_suggested(load, real, asked):
    write(real, "")
    assert f"did you mean {real!r}" in load(TOML)("read_file", path=asked).text


def test_a_recording_from_before_the_hints_and_the_new_parameters_replays():
    write("notes.txt", "one\ntwo\n")
    write("many.txt", "x\n" * 300)
    write("tools.toml", TOML)
    many = "".join(f"many.txt:{number}: x\n" for number in range(1, 201))
    expected = '{"path": "string", "old": "string", "new": "string"}'
    missing = f"Bad arguments for edit_file: new: Field required. Call it again with {expected}."
    missed = "`old` occurs 0 times in notes.txt. Give text that occurs exactly once."
    steps = [
        ("read_file", {"path": "notes.txt"}, "one\ntwo\n", "ok"),
        ("read_file", {"path": "note.txt"}, "There is no file note.txt.", "failed"),
        ("search_files", {"pattern": "^x"}, f"{many}[stopped at 200 matches]", "ok"),
        ("edit_file", {"path": "notes.txt", "old": "twoo", "new": ""}, missed, "failed"),
        ("edit_file", {"path": "notes.txt", "old": "two"}, missing, "failed"),
    ]
    records = [make_header(), User("go")]
    for tool, arguments, text, outcome in steps:
        records += [Reply(calls=(Call(tool, arguments, "1"),)), Observation("1", tool, text, outcome)]
    Path("run.jsonl").write_bytes(encode([*records, Reply("Done."), End("answered", "Done.")]))
    assert run("replay", "-y", "run.jsonl").stdout.startswith("ok run.jsonl: 5 observations")
