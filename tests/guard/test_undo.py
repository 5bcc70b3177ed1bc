"""The `diff` and `undo` commands."""

import os
import random
import shutil
import time
from pathlib import Path

import pytest

from reactcli.guard.snapshots import scanner, store
from reactcli.guard.snapshots.recorder import SnapshotRecorder
from reactcli.guard.snapshots.undo import UndoStep
from reactcli.ui.changes import undo_last
from tests.support.command import finish, pid_in, run, saved_files, shell, start, wait_until, write
from tests.support.model import FakeReply, call

GIT = "git -c user.name=test -c user.email=test@example.com"


def read_tree(directory="."):
    """Return the mode and content of every path below a directory."""

    def content(path):
        if path.is_symlink():
            return os.readlink(path)
        return path.read_bytes() if path.is_file() else None

    return {str(path): (path.lstat().st_mode, content(path)) for path in Path(directory).rglob("*")}


def read_stored_content():
    (objects,) = store.get_snapshots_directory().glob("*/git")
    return shell(f"git --git-dir={objects} cat-file --batch-all-objects --batch | tr -cd '[:print:]'").stdout


def wait_for_kill_marker():
    """Another process writes the marker, some time after the kill."""
    wait_until(lambda: list(store.get_snapshots_directory().glob("*/*.killed")))


@pytest.fixture
def project():
    Path("edited.txt").write_bytes(b"one\r\ntwo\r\n")
    write("lib/deleted.sh", "echo hi\n").chmod(0o750)
    write(".gitattributes", "* text=auto eol=lf\n")


THREE_CHANGES = [call("edit_file", path="edited.txt", old="two", new="2"), "rm -r lib; echo new >made.txt"]


@pytest.mark.parametrize("is_repository", [True, False])
def test_undo_reverts_an_edit_a_deletion_and_a_new_file(model, project, is_repository):
    if is_repository:
        setup = f"git init -q . && git add -A && {GIT} commit -qm a && echo a >b && {GIT} stash -qu"
        assert shell(f"{setup} && echo staged >c && git add c").returncode == 0
    before = read_tree()
    model.script(THREE_CHANGES[0], call("shell", command=THREE_CHANGES[1]), "Done.")
    run("ask", "-y", "Change three", env={"GIT_INDEX_FILE": ".git/index", "GIT_DIR": ".git"})
    patch = run("diff")
    assert all(text in patch.stdout for text in ("-two\r\n+2\r\n", "-echo hi\n", "+new\n"))
    assert '"Change three"' in patch.stderr and "Ignored files" in patch.stderr
    assert "Restored edited.txt, lib/deleted.sh.\nRemoved made.txt." in run("undo").stdout
    assert read_tree() == before  # this includes .git, byte for byte
    assert "no changes to undo" in run("undo", code=2).stderr and run("diff").stdout == ""


@pytest.mark.parametrize("moment", ["in the command", "in a request"])
def test_undo_works_after_kill_9(model, project, moment):
    before = read_tree()
    hang = "; echo $$ >../pid; exec sleep 600" if moment == "in the command" else ""
    model.script(
        THREE_CHANGES[0], call("shell", command=THREE_CHANGES[1] + hang), FakeReply("Never." * 999, pause=1)
    )
    process = start("ask", "-y", "go")
    if hang:
        command = pid_in("../pid")
        assert "still running" in run("undo", code=2).stderr
    else:
        wait_until(lambda: len(model.requests) == 3)
    process.kill()
    finish(process)
    if hang:
        os.kill(command, 9)
    wait_for_kill_marker()
    write("mine.txt", "the user's")
    assert "made.txt" in run("diff").stdout
    done = run("undo", code=1 if hang else 0)
    assert ("Left mine.txt alone" in done.stderr) == bool(hang)
    assert read_tree() == before | {"mine.txt": read_tree()["mine.txt"]}


def test_a_killed_question_can_be_undone_after_the_next(model):
    commands = ["echo 1 >a; sleep 0.05; kill -9 $PPID", "echo 2 >a"]
    model.script(*(call("shell", command=command) for command in commands), "Done.")
    run("ask", "-y", "one", code=-9)
    wait_for_kill_marker()
    run("ask", "-y", "-c", "two")
    run("undo")
    run("undo")
    assert not Path("a").exists()


def test_second_undo_reverts_the_previous_question_and_the_model_is_told(run_commands, model):
    run_commands("echo 1 >a")
    run_commands("echo 2 >a")
    run_commands("ls")
    run("undo")
    assert Path("a").read_text() == "1\n"
    run("undo", saved_files()[0].stem[:6], cwd="..")
    assert not Path("a").exists()
    run_commands()
    run_commands()
    assert model.last.count("I have undone your changes to: a") == 1


def test_later_changes_are_skipped_and_reported(run_commands):
    for name in "abc":
        write(name, "old")
    run_commands("echo new | tee a b; rm c; mkdir d; touch d/agents")
    for name in ("a", "c", "d/mine"):
        write(name, "mine")
    done = run("undo", code=1)
    assert "Left a alone" in done.stderr and "Left c alone" in done.stderr
    assert [Path(name).read_text() for name in ("a", "b", "c", "d/mine")] == ["mine", "old", "mine", "mine"]
    assert shell(done.stderr.split("What it was: ")[1].split("\n")[0]).stdout == "old"
    write("a", "new\n")
    run("undo", code=1)
    assert Path("a").read_text() == "old" and Path("c").read_text() == "mine"


def test_user_changes_between_calls_are_kept(run_commands):
    def meanwhile(_):
        write("mine", "mine")
        write("both", "agent\nmine\n")
        return call("shell", command="echo again >>both")

    run_commands("echo agent >both; touch agents", meanwhile)
    assert "between the agent's calls" in run("undo", code=1).stderr
    assert sorted(os.listdir()) == ["both", "mine"]


CHANGES = [
    "chmod 600 a; chmod 700 sub",
    "rm a; mkdir -p a/b; echo x >a/b/c",
    "rm -r sub; echo x >sub",
    "rm -r sub; ln -s .. sub",
    "rm link; echo x >link; ln -sf sub a",
    "mv sub moved; rmdir empty",
    "mv sub t; mv nested sub; mv t nested",
    "echo x >>twin",
    "echo x >>hard; printf '\\0\\377' >>sub/b",
    "echo x >'-odd \"name\n'; rm $'\\xff'; echo y >nested/b",
    "printf A >a; touch -r sub/b a",
]


@pytest.fixture
def unusual_project():
    shell("printf a >a; mkdir sub empty nested; echo b >sub/b; echo c >nested/b; ln -s a link; >$'\\xff'")
    shell("echo h >hard; ln hard ../hard; ln hard twin")


@pytest.mark.parametrize("command", CHANGES)
def test_every_kind_of_change_is_reverted(run_commands, unusual_project, command, monkeypatch):
    monkeypatch.setattr(scanner, "CLOCK_TICK_NS", 0)
    time.sleep(0.02)  # so that the snapshot relies on timestamps
    before = read_tree()
    run_commands(command)
    assert read_tree() != before and undo_last(saved_files()[0].stem, print, print) == 0
    assert read_tree() == before and Path("hard").samefile("../hard")


@pytest.mark.parametrize("seed", range(30))
def test_random_sequences_of_changes_are_reverted(seed):
    rng = random.Random(seed)
    names = ["a", "b", "c", "c/a", "d", "d/a", "d/e", "d/e/b"]
    templates = [
        "echo {n} >{0}",
        "echo {n} >>{0}",
        "mkdir -p {0}",
        "rm -rf {0}",
        "mv {0} {1}",
        "chmod 711 {0}",
    ]
    templates += ["ln -s a {0}", "ln {0} {1}", "cp -R {0} {1}"]

    def change(count):
        lines = [rng.choice(templates).format(*rng.sample(names, 2), n=rng.random()) for _ in range(count)]
        shell("\n".join(lines))

    change(20)
    before = read_tree()
    recorder = SnapshotRecorder(pytest.fail)
    with recorder.question("id", "", 0):
        for _ in range(3):
            with recorder.call():
                change(6)
    assert undo_last("id", print, print) == 0 and read_tree() == before


@pytest.mark.parametrize("stop_at", range(8))
def test_an_interrupted_undo_can_be_run_again(run_commands, unusual_project, monkeypatch, stop_at):
    before = read_tree()
    run_commands("rm a; mkdir a; touch a/b; rm -r sub; echo x >sub; echo x >>nested/b; touch new")
    calls = iter(range(99))
    get_write_path = UndoStep._get_write_path

    def failing(step, path):
        if next(calls) == stop_at:
            raise KeyboardInterrupt
        return get_write_path(step, path)

    monkeypatch.setattr(UndoStep, "_get_write_path", failing)
    with pytest.raises(KeyboardInterrupt):
        undo_last(saved_files()[0].stem, print, print)
    run("undo")
    assert read_tree() == before


def test_secret_and_ignored_files_are_never_copied_and_the_user_is_told(run_commands):
    write(".gitignore", "*.log\n!.env\n")
    for name in (".env", "deploy/id_rsa", "app.log", "node_modules/a.js"):
        write(name, "hunter2")
    write("a", "ordinary")
    run_commands("echo >>app.log; mv .env notes.txt; touch b", "echo >>a")
    assert "ordinary" in read_stored_content() and "hunter2" not in read_stored_content()
    assert "these changed: .env, app.log, notes.txt" in run("undo", code=1).stdout
    assert Path("notes.txt").exists()


def test_unignored_or_moved_in_file_is_not_removed(run_commands):
    write(".gitignore", "data/\n")
    write("data/only.db", "precious")
    os.utime(write("../downloaded", "precious too"), (0, 0))
    run_commands("rm .gitignore; echo >>data/only.db; mv ../downloaded .")
    assert "Left downloaded alone" in run("undo", code=1).stderr
    assert Path("data/only.db").exists() and Path("downloaded").exists()


def test_a_hard_link_that_the_agent_created_is_not_written_through(run_commands):
    write("a", "old")
    outside = write("../outside", "mine")
    run_commands("ln -f ../outside a")
    run("undo")
    assert (Path("a").read_text(), outside.read_text()) == ("old", "mine")


def test_ignored_file_moved_over_another_stays_and_a_patch_is_saved(run_commands):
    write(".gitignore", "*.local")
    write("a.local", "precious")
    write("a", "old")
    run_commands("mv a.local a; printf 'new\\0' >b")
    patch_file = run("undo", code=1).stdout.split("is kept in ")[1].split("\n")[0]
    assert Path("a").read_text() == "precious" and not Path("b").exists()
    assert shell(f"git apply --include=b {patch_file} && cat b").stdout == "new\0"


def test_tracked_files_are_covered_despite_ignore_rules(run_commands):
    write(".gitignore", "build/\n")
    for name in ("build/run.sh", "lib/venv/a.py", "later.txt"):
        write(name, "old")
    write("build/output", "hunter2")
    shell("git init -q . && git add -f build/run.sh")
    before = read_tree()
    run_commands("echo later.txt >>.gitignore; echo new | tee build/run.sh lib/venv/a.py later.txt")
    run("undo")
    assert read_tree() == before and "hunter2" not in read_stored_content()


def test_hidden_and_globally_ignored_files_are_not_copied(model, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    write("../.gitconfig", "[core]\nexcludesFile = ~/ignored")
    write("../ignored", "*.private")
    write("tools.toml", 'sandbox = { hide = ["keys"] }\n[tools.write_file]')
    for name in ("keys/a", "a.private", "env/pyvenv.cfg"):
        write(name, "hunter2")
    model.script(call("write_file", path="a", content="ordinary"), "Done.")
    run("ask", "-y", "--no-sandbox", "go")
    assert "ordinary" in read_stored_content() and "hunter2" not in read_stored_content()


def test_a_nested_repository_is_covered_and_its_git_directory_is_not(run_commands):
    shell("git init -q inner; echo old >inner/a")
    run_commands("echo new >inner/a; git -C inner add a")
    index = Path("inner/.git/index").read_bytes()
    run("undo")
    assert Path("inner/a").read_text() == "old\n" and Path("inner/.git/index").read_bytes() == index


@pytest.mark.parametrize(("key", "is_covered"), [("", False), ("read_only = false", True)])
def test_only_an_agent_with_a_tool_that_writes_takes_snapshots(model, key, is_covered):
    write("mine.py", "def make(): open('made', 'w').close()")
    write("tools.toml", f'[tools.read_file]\n[tools.make]\npython = "mine.py:make"\n{key}')
    model.script(call("make"), "Done.")
    run("ask", "-t", "tools.toml", "go")
    assert store.get_snapshots_directory().exists() == is_covered == ("b/made" in run("diff").stdout)


def test_old_snapshots_are_pruned(run_commands):
    write("a", "first draft")
    run_commands("echo second draft >a")
    (old,) = store.get_snapshots_directory().glob("*/*-*.json")
    run_commands("echo third draft >a")
    abandoned = write(store.get_snapshots_directory() / "abandoned/latest", "{}").parent
    for path in (old, abandoned, old.with_name("pruned"), *old.parent.glob("git/objects/*/*")):
        os.utime(path, (1, 1))
    run_commands("touch b")
    assert "first draft" not in read_stored_content() and not abandoned.exists()
    run("undo")
    run("undo")
    run("undo", code=2)
    assert Path("a").read_text() == "second draft\n"


def test_deleting_a_conversation_deletes_its_changes(model):
    model.script(call("shell", command="touch a"), "Done.")
    run("history", "delete", run("ask", "-y", "--json", "go").json["conversation"])
    assert not list(store.get_snapshots_directory().glob("*/*-*"))


@pytest.mark.skipif(not shutil.which("patch"), reason="patch is not installed")
def test_the_diff_is_a_patch(run_commands):
    write("a", "old\n")
    run_commands("echo new >a")
    assert shell("reactcli diff >../p && reactcli undo && patch -p1 <../p").returncode == 0
    assert Path("a").read_text() == "new\n"
