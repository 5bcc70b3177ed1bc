"""The contents of files, in a bare git repository of reactcli's own."""

import os
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from reactcli.core.files import make_private_folder
from reactcli.core.programs import git_command, git_environment, run_git
from reactcli.guard.snapshots.versions import blob_of, mode_of


class Objects:
    """No setting, attribute or hook of the user's applies here, so bytes go in and out as they are."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._variables = {"GIT_DIR": str(path), "GIT_CONFIG_NOSYSTEM": "1"}
        self._variables |= dict.fromkeys(["HOME", "XDG_CONFIG_HOME"], str(path))

    def _git(self, *arguments: str, stdin: bytes = b"", **variables: str) -> bytes:
        return run_git(*arguments, folder=self.path, stdin=stdin, timeout=None, **self._variables | variables)

    def create(self) -> None:
        if not (self.path / "objects/pack").is_dir():
            make_private_folder(self.path)
            self._git("init", "-q", "--bare", "--template=", GIT_DEFAULT_HASH="sha1")

    @contextmanager
    def adding(self) -> Iterator[Callable[[bytes], None]]:
        """Gives a function that stores one content. git starts only if it is called."""
        import subprocess

        importer: subprocess.Popen[bytes] | None = None

        def add(content: bytes) -> None:
            nonlocal importer
            if importer is None:
                command = git_command("-c", "core.compression=1", "fast-import", "--quiet", "--depth=0")
                importer = cleanup.enter_context(
                    subprocess.Popen(
                        command,
                        stdin=subprocess.PIPE,
                        stdout=subprocess.DEVNULL,
                        stderr=subprocess.PIPE,
                        env=git_environment(**self._variables),
                    )
                )
            assert importer.stdin
            with suppress(BrokenPipeError):  # its complaint is read below
                importer.stdin.write(b"blob\ndata %d\n%b\n" % (len(content), content))

        with ExitStack() as cleanup:
            yield add
            if importer:
                complaint = importer.communicate()[1].decode(errors="replace").partition("\n")[0]
                if importer.returncode:
                    raise OSError(f"git could not store the files: {complaint}")

    def read(self, blob: str) -> bytes:
        return self._git("cat-file", "blob", blob)

    def patch(self, before: Mapping[str, str | None], after: Mapping[str, str | None], binary: bool) -> bytes:
        """A unified diff of two sets of versions, by path. With `binary`, those files' contents are in it."""
        trees = self._tree(before), self._tree(after)
        return self._git("-c", "core.quotePath=false", "diff-tree", "--binary" if binary else "-p", *trees)

    def keep_only(self, blobs: Iterable[str]) -> None:
        """A day's grace covers what another process has only just added."""
        entries = "".join(f"100644 blob {blob}\t{blob}\n" for blob in blobs)
        tree = self._git("mktree", "--missing", stdin=entries.encode()).decode().strip()
        self._git("update-ref", "refs/kept", tree)
        self._git("-c", "pack.window=0", "-c", "repack.writeBitmaps=false", "gc", "-q", "--prune=1.day.ago")

    def _tree(self, versions: Mapping[str, str | None]) -> str:
        entries = [
            f"{_git_mode(mode_of(version))} {blob_of(version)}\t{path}\0"
            for path, version in versions.items()
            if blob_of(version)
        ]
        with tempfile.TemporaryDirectory() as folder:
            index = os.path.join(folder, "index")
            listing = os.fsencode("".join(entries))
            self._git("update-index", "-z", "--index-info", stdin=listing, GIT_INDEX_FILE=index)
            return self._git("write-tree", GIT_INDEX_FILE=index).decode().strip()


def _git_mode(mode: int) -> str:
    if stat.S_ISLNK(mode):
        return "120000"
    return "100755" if mode & stat.S_IXUSR else "100644"
