"""Data stored by version 0.3 loads completely and can be continued.

fixtures/release-3 was written by commit 7aa23c0, with the fake model. Its files are never edited, except that
what depends on the machine has been replaced by placeholders:

- {folder} is the project's directory, {url} the model's URL and {host} its host and port.
- {digest}, {seal}, {checksum} and {row3} are digests that cover the directory or the URL.
- The zeros in the name of the usage ledger stand for the digest of the host name.

Each jobs/KEY.jsonl that a test restores as a job was started with that `--key`.
"""
