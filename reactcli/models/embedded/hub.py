"""Files from the Hugging Face hub, kept in its usual cache."""

import sys
from pathlib import Path

from reactcli.core.errors import AccountError, Warn
from reactcli.models.embedded import room

Listing = dict[str, int]  # the size of each file


class NotServedError(AccountError):
    """The hub answers, but does not have this model or will not give it."""


def cached(repository: str) -> Path | None:
    """The folder with as many of the repository's files as have been downloaded."""
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(repository, allow_patterns=[], local_files_only=True))
    except (OSError, ValueError):
        return None


def listing(repository: str) -> Listing:
    from huggingface_hub import RepoFile, list_repo_tree

    try:
        entries = list(list_repo_tree(repository, recursive=True))
    except Exception as error:  # the hub's client raises errors of several unrelated families
        raise _explained(repository, error) from None
    return {entry.path: entry.size for entry in entries if isinstance(entry, RepoFile)}


def download(repository: str, files: Listing, memory: float, say: Warn, spare_disk: float = 0) -> Path:
    """Fetch the files, if there is the `memory` to run the model and they leave `spare_disk` free."""
    from huggingface_hub import constants, hf_hub_download

    folder = cached(repository)
    size = sum(size for name, size in files.items() if not (folder and (folder / name).exists()))
    room.require_memory(memory)
    room.require_disk(Path(constants.HF_HUB_CACHE), size + spare_disk)
    say(f"Downloading {repository}: {size / room.GB:.1f} GB, once.")
    try:
        # By name, since a snapshot is listed by its commit, which a mirror that lags behind does not have.
        for name in files:
            folder = Path(hf_hub_download(repository, name)).parents[name.count("/")]
    except Exception as error:
        raise _explained(repository, error) from None
    finally:
        if sys.stderr.isatty():  # the hub's bars leave the cursor at the end of one
            print("\n", file=sys.stderr)
    if folder is None:
        raise NotServedError(f"Cannot download {repository}: the hub lists none of the model's files.")
    return folder


def _explained(repository: str, error: Exception) -> AccountError:
    from huggingface_hub.errors import HfHubHTTPError

    cause = " ".join(str(error).split())[:300].rstrip(".")
    refusal = error.__cause__ if isinstance(error.__cause__, HfHubHTTPError) else error
    if isinstance(refusal, HfHubHTTPError) and refusal.response.status_code in (401, 403, 404):
        status = refusal.response.status_code
        return NotServedError(
            f"Cannot download {repository}: the hub does not serve it (HTTP {status}). "
            "Check its name, and set HF_TOKEN if it is private or gated."
        )
    return AccountError(f"Cannot download {repository}: {cause}. Check its name and the network.")
