from pathlib import Path

import pytest

from reactcli.guard.approvals import Verdict
from reactcli.spec.context import Context
from tests.support.command import write

NAMES = ["list_files", "read_file", "search_files", "write_file", "edit_file"]
TOML = "".join(f"[tools.{name}]\n" for name in NAMES)


@pytest.fixture
def previews():
    return []


@pytest.fixture
def denying(load, previews):
    return load(TOML, Context(approve=lambda asked: previews.append(asked.preview) or Verdict(False)))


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
def test_nothing_outside_the_root_is_reached(load, folder, path):
    outside = write("../outside.txt", "private")
    Path("link").symlink_to(outside)
    Path("door").symlink_to("..")
    use, path = load(TOML), path.format(parent=folder.parent)
    for result in (
        use("read_file", path=path),
        use("write_file", path=path, content="x"),
        use("edit_file", path=path, old="private", new="x"),
    ):
        assert "outside the folder" in result.text
    assert use("search_files", pattern="private").text == "No matches." and outside.read_text() == "private"


def test_the_root_is_a_setting(load):
    write("data/a.txt", "inside")
    use = load('[tools.read_file]\nroot = "data"')
    assert use("read_file", path="a.txt").text == "inside" and not use("read_file", path="../tools.toml").ok


@pytest.mark.parametrize("name", [".env", "deploy/id_rsa", "server.pem"])
def test_key_files_ask_also_through_a_link(denying, name):
    write(name, "TOKEN=hunter2")
    Path("notes.txt").symlink_to(name)
    assert {denying("read_file", path=path).outcome for path in (name, "notes.txt")} == {"denied"}
    assert denying("search_files", pattern="hunter2").text == "No matches."


def test_approval_of_a_change_shows_a_diff(denying, previews):
    file = write("a.txt", "keep\nold\n")
    denying("edit_file", path="a.txt", old="old", new="new")
    denying("write_file", path="a.txt", content="keep\nnew\n")
    assert previews[0] == previews[1] and previews[0].endswith(" keep\n-old\n+new")
    assert file.read_text() == "keep\nold\n"


def test_an_edit_keeps_line_ends_and_permissions(load):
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
def test_a_circle_of_links_is_no_way_round(load, denying, target, path):
    private = write(target, "private")
    links = {"loop": "loop", "ping": "pong", "pong": "ping", "door": ".", "detour": "loop/../notes"}
    for name, leads_to in (links | {"notes": target}).items():
        Path(name).symlink_to(leads_to)
    use = load(TOML)
    results = [
        denying("read_file", path=path),
        use("search_files", pattern="p", path=path),
        use("write_file", path=path, content="x"),
        use("edit_file", path=path, old="private", new="x"),
    ]
    assert all("outside the folder" in result.text for result in results) and private.read_text() == "private"


def test_search_follows_gits_ignore_rules_unless_the_folder_is_named(load):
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
