"""Lists and downloads files from the Hugging Face hub, using its standard cache directory."""

import sys
from pathlib import Path

from reactcli.core.errors import AccountError, Warn
from reactcli.models.embedded import resources

FileSizes = dict[str, int]  # maps each file's path to its size in bytes


class NotServedError(AccountError):
    """The hub is reachable, but it does not have this model or denies access to it."""


def find_cached(repository: str) -> Path | None:
    """Return the repository's cache directory, which may be incomplete, or None if nothing is cached."""
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(repository, allow_patterns=[], local_files_only=True))
    except (OSError, ValueError):
        return None


def list_files(repository: str) -> FileSizes:
    from huggingface_hub import RepoFile, list_repo_tree

    try:
        entries = list(list_repo_tree(repository, recursive=True))
    except Exception as error:  # the hub's client raises several unrelated types of exception
        raise _explain_error(repository, error) from None
    return {entry.path: entry.size for entry in entries if isinstance(entry, RepoFile)}


def download(
    repository: str, files: FileSizes, memory_bytes: float, warn: Warn, spare_disk_bytes: float = 0
) -> Path:
    """Download the files, and return the directory that holds them.

    First check that `memory_bytes` of memory are free to run the model, and that the download will leave
    `spare_disk_bytes` of disk space.
    """
    from huggingface_hub import constants, hf_hub_download

    directory = find_cached(repository)
    missing_bytes = sum(
        size for name, size in files.items() if not (directory and (directory / name).exists())
    )
    resources.require_memory(memory_bytes)
    resources.require_disk(Path(constants.HF_HUB_CACHE), missing_bytes + spare_disk_bytes)
    warn(f"Downloading {repository}: {missing_bytes / resources.GB:.1f} GB, once.")
    try:
        # Download file by file: a snapshot is listed by commit, which an outdated mirror may not have.
        for name in files:
            directory = Path(hf_hub_download(repository, name)).parents[name.count("/")]
    except Exception as error:
        raise _explain_error(repository, error) from None
    finally:
        if sys.stderr.isatty():  # the hub's client leaves the cursor at the end of a progress bar
            print("\n", file=sys.stderr)
    if directory is None:
        raise NotServedError(f"Cannot download {repository}: the hub lists none of the model's files.")
    return directory


def _explain_error(repository: str, error: Exception) -> AccountError:
    from huggingface_hub.errors import HfHubHTTPError

    cause = " ".join(str(error).split())[:300].rstrip(".")
    http_error = error.__cause__ if isinstance(error.__cause__, HfHubHTTPError) else error
    if isinstance(http_error, HfHubHTTPError) and http_error.response.status_code in (401, 403, 404):
        status = http_error.response.status_code
        return NotServedError(
            f"Cannot download {repository}: the hub does not serve it (HTTP {status}). "
            "Check its name, and set HF_TOKEN if it is private or gated."
        )
    return AccountError(f"Cannot download {repository}: {cause}. Check its name and the network.")
