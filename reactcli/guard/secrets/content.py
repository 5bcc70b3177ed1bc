"""Secrets that show in the text itself: private keys, well-known tokens and credentials in settings."""

import re
from collections.abc import Iterator

from reactcli.guard.secrets.names import is_a_setting, names_a_secret

HIDDEN = "[key hidden]"

MAX_KEY_LENGTH = 16_000  # characters, which is more than an RSA key of 16,384 bits takes

_PRIVATE_KEY_FILE = re.compile(
    rb"-{4}[- ]BEGIN [A-Z0-9 ]*PRIVATE KEY( BLOCK)?[- ]-{4}(\s|\\[rn])*([A-Za-z0-9+/]{16}|[\w-]+: )"
    rb"|PuTTY-User-Key-File-\d|AGE-SECRET-KEY-1"
    rb"|LS0tLS1CRUdJTi(BQUklWQVRF|BSU0EgUFJJVkFUR|BFQyBQUklWQVRF|BPUEVOU1NIIFBSSVZBVE)"  # PEM in base64
)
_KEY_FILE_MARKERS = (b"PRIVATE KEY", b"PuTTY-", b"AGE-SECRET", b"LS0tLS1CRUdJTi")
_KEY_BOUNDARY = re.compile(r"-----(BEGIN|END) [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----")
_BASE64 = re.compile(r"(?<!\\)[A-Za-z0-9/][A-Za-z0-9+/]{7,}=*")  # the n of an escaped newline is not part
_ONLY_BASE64 = re.compile(r"""[A-Za-z0-9+/=\\"'\s-]*""")
_KEY_LINE_LENGTH = 40  # at least, for all lines but the last

# By prefix, since looking for a plain string is many times quicker than a search for any of the patterns.
_TOKENS = {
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
LONGEST_TOKEN = 256  # characters
MARKERS = ("PRIVATE KEY", *_TOKENS)  # a text that has none of these needs no masking by content

_SETTING = re.compile(r"""\s*["']?([^\s="']+?)["']?\s*(?:=|:\s|\s(?=\s*(?:"|\S+\s*$)))\s*(\S.*)""")
_CREDENTIALS_IN_URL = re.compile(r"(?<=://)[^/:@\s]*:(?!\$)[^/\s]+@|(?<=https://)[^/:@\s]{20,}@")


def has_private_key(data: bytes) -> bool:
    return any(marker in data for marker in _KEY_FILE_MARKERS) and bool(_PRIVATE_KEY_FILE.search(data))


def mask_content(text: str) -> str:
    for prefix, rest in _TOKENS.items():
        if prefix in text:
            text = re.sub(prefix + rest, HIDDEN, text)
    return mask_private_keys(text)


def mask_private_keys(text: str) -> str:
    """Each line of a key is masked by itself, so that line numbers hold."""
    if "PRIVATE KEY" not in text:
        return text
    pieces, position = [], 0
    for start, end, is_whole in _key_bodies(text):
        pieces += [text[position:start], _mask_key_body(text[start:end], is_whole)]
        position = end
    return "".join([*pieces, text[position:]])


def _key_bodies(text: str) -> Iterator[tuple[int, int, bool]]:
    """Where each may lie, and whether both of its ends are there. A cut output may have only one."""
    boundaries = list(_KEY_BOUNDARY.finditer(text))
    for before, after in zip([None, *boundaries], [*boundaries, None], strict=True):
        start = before.end() if before else 0
        end = after.start() if after else len(text)
        has_begin = before is not None and before[1] == "BEGIN"
        has_end = after is not None and after[1] == "END"
        if has_begin and has_end and end - start <= MAX_KEY_LENGTH:
            yield start, end, True
            continue
        if has_begin:
            body_end = min(end, start + MAX_KEY_LENGTH)
            yield start, body_end, False
            start = body_end
        if has_end:
            yield max(start, end - MAX_KEY_LENGTH), end, False


def _mask_key_body(body: str, is_whole: bool) -> str:
    """Source code that handles keys has the same boundaries, and what lies between those stays."""
    if is_whole and (_ONLY_BASE64.fullmatch(body) or any(map(_is_key_line, _BASE64.findall(body)))):
        return _BASE64.sub(HIDDEN, body)
    return _BASE64.sub(lambda found: HIDDEN if _is_key_line(found[0]) else found[0], body)


def _is_key_line(word: str) -> bool:
    has_both_cases = word != word.lower() and word != word.upper()
    return len(word) >= _KEY_LINE_LENGTH and has_both_cases and any(map(str.isdigit, word))


def without_credentials(settings: str) -> str:
    """A settings file such as .npmrc or git's config, without its tokens and passwords."""
    kept = [line for line in settings.splitlines(keepends=True) if not _sets_a_credential(line)]
    return mask_content(_CREDENTIALS_IN_URL.sub("", "".join(kept)))


def _sets_a_credential(line: str) -> bool:
    if line.lstrip().startswith("[") or not (setting := _SETTING.match(line.lstrip("#; \t"))):
        return False
    name, value = setting[1].rpartition(":")[2], setting[2].strip().strip("\"'")
    if value.startswith("$") or value == "[" or is_a_setting(name, value):
        return False
    return names_a_secret(name) or name.lower().endswith(("extraheader", "authident"))
