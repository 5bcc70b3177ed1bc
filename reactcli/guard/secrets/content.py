"""Detects secrets by content: private keys, well-known token formats and credentials in config files."""

import re
from collections.abc import Iterator

from reactcli.guard.secrets.names import is_non_secret_setting, is_secret_variable_name

MASK_PLACEHOLDER = "[key hidden]"

MAX_KEY_CHARS = 16_000  # more than a 16,384-bit RSA key needs

_PRIVATE_KEY_FILE = re.compile(
    rb"-{4}[- ]BEGIN [A-Z0-9 ]*PRIVATE KEY( BLOCK)?[- ]-{4}(\s|\\[rn])*([A-Za-z0-9+/]{16}|[\w-]+: )"
    rb"|PuTTY-User-Key-File-\d|AGE-SECRET-KEY-1"
    rb"|LS0tLS1CRUdJTi(BQUklWQVRF|BSU0EgUFJJVkFUR|BFQyBQUklWQVRF|BPUEVOU1NIIFBSSVZBVE)"  # PEM in base64
)
_KEY_FILE_MARKERS = (b"PRIVATE KEY", b"PuTTY-", b"AGE-SECRET", b"LS0tLS1CRUdJTi")
_KEY_BOUNDARY = re.compile(r"-----(BEGIN|END) [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----")
_BASE64 = re.compile(r"(?<!\\)[A-Za-z0-9/][A-Za-z0-9+/]{7,}=*")  # excludes the n of an escaped newline
_ONLY_BASE64 = re.compile(r"""[A-Za-z0-9+/=\\"'\s-]*""")
_MIN_KEY_LINE_CHARS = 40  # applies to every line of a key except the last

# Keyed by prefix, because a substring test is many times faster than a regex search for all the patterns.
_TOKEN_PATTERNS = {
    "ghp_": r"[A-Za-z0-9]{36,}",
    "gho_": r"[A-Za-z0-9]{36,}",
    "ghs_": r"[A-Za-z0-9]{36,}",
    "ghu_": r"[A-Za-z0-9]{36,}",
    "github_pat_": r"\w{50,}",
    "glpat-": r"[\w-]{20,}",
    "xox": r"[abpr]-\d[\w-]{20,}",
    "sk-ant-": r"[\w-]{40,}",
    "sk-proj-": r"[\w-]{40,}",
    "sk_live_": r"[A-Za-z0-9]{20,}",
    "npm_": r"[A-Za-z0-9]{36}\b",
    "pypi-AgE": r"[\w-]{50,}",
    "AGE-SECRET-KEY-1": r"[A-Z0-9]{50,}",
}
MAX_TOKEN_CHARS = 256
SECRET_MARKERS = ("PRIVATE KEY", *_TOKEN_PATTERNS)  # text without any of these needs no content masking

_SETTING = re.compile(r"""\s*["']?([^\s="']+?)["']?\s*(?:=|:\s|\s(?=\s*(?:"|\S+\s*$)))\s*(\S.*)""")
_CREDENTIALS_IN_URL = re.compile(r"(?<=://)[^/:@\s]*:(?!\$)[^/\s]+@|(?<=https://)[^/:@\s]{20,}@")


def has_private_key(data: bytes) -> bool:
    return any(marker in data for marker in _KEY_FILE_MARKERS) and bool(_PRIVATE_KEY_FILE.search(data))


def mask_content(text: str) -> str:
    for prefix, pattern in _TOKEN_PATTERNS.items():
        if prefix in text:
            text = re.sub(prefix + pattern, MASK_PLACEHOLDER, text)
    return mask_private_keys(text)


def mask_private_keys(text: str) -> str:
    """Mask each line of a private key separately, so that line numbers do not change."""
    if "PRIVATE KEY" not in text:
        return text
    pieces = []
    position = 0
    for start, end, is_complete in _find_key_bodies(text):
        pieces += [text[position:start], _mask_key_body(text[start:end], is_complete)]
        position = end
    return "".join([*pieces, text[position:]])


def _find_key_bodies(text: str) -> Iterator[tuple[int, int, bool]]:
    """Yield the start and end of each possible key body, and whether it has both a BEGIN and an END line.

    Truncated output may have only one of the two.
    """
    boundaries = list(_KEY_BOUNDARY.finditer(text))
    for before, after in zip([None, *boundaries], [*boundaries, None], strict=True):
        start = before.end() if before else 0
        end = after.start() if after else len(text)
        has_begin = before is not None and before[1] == "BEGIN"
        has_end = after is not None and after[1] == "END"
        if has_begin and has_end and end - start <= MAX_KEY_CHARS:
            yield start, end, True
            continue
        if has_begin:
            body_end = min(end, start + MAX_KEY_CHARS)
            yield start, body_end, False
            start = body_end
        if has_end:
            yield max(start, end - MAX_KEY_CHARS), end, False


def _mask_key_body(body: str, is_complete: bool) -> str:
    """Mask only what looks like key data, because code that handles keys has BEGIN and END lines too."""
    if is_complete and (_ONLY_BASE64.fullmatch(body) or any(map(_is_key_line, _BASE64.findall(body)))):
        return _BASE64.sub(MASK_PLACEHOLDER, body)
    return _BASE64.sub(lambda match: MASK_PLACEHOLDER if _is_key_line(match[0]) else match[0], body)


def _is_key_line(word: str) -> bool:
    has_both_cases = word != word.lower() and word != word.upper()
    return len(word) >= _MIN_KEY_LINE_CHARS and has_both_cases and any(map(str.isdigit, word))


def strip_credentials(config: str) -> str:
    """Return the text of a config file, such as .npmrc or git's config, without tokens and passwords."""
    kept = [line for line in config.splitlines(keepends=True) if not _is_credential_line(line)]
    return mask_content(_CREDENTIALS_IN_URL.sub("", "".join(kept)))


def _is_credential_line(line: str) -> bool:
    if line.lstrip().startswith("["):  # a section header
        return False
    setting = _SETTING.match(line.lstrip("#; \t"))
    if not setting:
        return False
    name = setting[1].rpartition(":")[2]
    value = setting[2].strip().strip("\"'")
    if value.startswith("$") or value == "[" or is_non_secret_setting(name, value):
        return False
    return is_secret_variable_name(name) or name.lower().endswith(("extraheader", "authident"))
