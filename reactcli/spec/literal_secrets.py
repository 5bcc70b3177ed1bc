"""Finds the secrets that are written out in a command's argument, a URL or a setting."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from reactcli.guard.secrets import is_secret_variable, names_a_secret

_SCHEME = re.compile(r"(?:Bearer|Basic|Token) +", re.IGNORECASE)
_FLAG = re.compile(r"--?[A-Za-z][\w.-]*")
_URL = re.compile(r"""(?<![\w+.-])([\w+.-]+)://([^\s"'<>]+)""")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_KNOWN_PREFIX = re.compile(r"(?:[sr]k[-_]|gh[opsu]_|github_pat_|glpat-|xox[a-z]-|hf_|tvly-|eyJ)[\w.=-]{8,}")
# Names that mention a secret but hold none, such as --no-auth, --auth-type and --max-tokens.
_ABOUT_A_SECRET = re.compile(
    r"^-*(no|use|max|skip|disable|enable)[-_]|tokenizer|[-_](type|mode|method|limit|timeout|env|name)$",
    re.IGNORECASE,
)
_OTHER_SECRET_NAMES = ("sig", "signature", "bearer", "jwt", "pwd")
_NO_SECRET = re.compile(r"true|false|none|oauth2?|latest|(\.{1,2}|~)/.*|/.*\.\w+", re.IGNORECASE)

# A name and its value, where the value is the rest of the argument.
_WHOLE_PAIR = re.compile(r"(?P<name>[\w.-]+)(?:=|:(?!//) *)(?P<value>.+)", re.DOTALL)
# Names and values within an argument.
_INNER_PAIRS = [
    # JSON, also with escaped quotes
    re.compile(
        r'"(?P<name>[\w.-]+)(?P<quote>\\*")\s*:\s*(?P=quote)(?P<value>(?:(?!(?P=quote))\\?.)*+)(?P=quote)'
    ),
    # a connection string with semicolons
    re.compile(r"; *(?P<name>[\w ]+)=(?P<value>\{[^{}]*\}|[^;]+)"),
    # a query, or settings with spaces or commas between them
    re.compile(r"""(?<=[?&#\s,])(?P<name>[\w.-]+)=(?P<quote>['"])(?P<value>[^'"]*)(?P=quote)"""),
    re.compile(r"""(?<=[?&#\s,])(?P<name>[\w.-]+)=(?P<value>[^&#\s'"]+)"""),
    # a command line in one argument
    re.compile(r"""(?<!\S)(?P<name>--[\w.-]+) +(?=['"]?(?P<value>[^-\s'"][^\s'"]*))"""),
]
_BEARER = re.compile(r"""\bBearer +([^\s"'\\]+)""", re.IGNORECASE)
_MYSQL_DSN = re.compile(r"[\w.=-]+:(.+)@(?:tcp|unix)\(")


@dataclass(frozen=True)
class Secret:
    start: int
    end: int
    name: str  # of its flag, header or parameter, or else a word for what it is


def find_secrets(text: str, previous: str = "") -> list[Secret]:
    """In order and without overlaps. `previous` is the argument before, which may be this one's flag."""
    found: list[Secret] = []
    for secret in sorted(_candidates(text, previous), key=lambda each: (each.start, -each.end)):
        value = text[secret.start : secret.end]
        is_reference = re.search(r"\$\{[^{}]+\}", value)
        if value and not is_reference and (not found or secret.start >= found[-1].end):
            found.append(secret)
    return found


def _candidates(text: str, previous: str) -> Iterator[Secret]:
    if _FLAG.fullmatch(previous) and not text.startswith("-"):
        yield from _value_of(previous, text, 0, len(text))
    if previous in ("-u", "--user") and (login := re.fullmatch(r"[^:]+:(?!\d+$)(.+)", text)):
        yield Secret(*login.span(1), "password")
    start = 0
    for _ in range(2):  # as in --env=NAME=VALUE
        if pair := _WHOLE_PAIR.fullmatch(text, start):
            yield from _value_of(pair["name"], text, *pair.span("value"))
            start = pair.start("value")
    for pattern in _INNER_PAIRS:
        for pair in pattern.finditer(text):
            yield from _value_of(pair["name"], text, *pair.span("value"))
    for url in _URL.finditer(text):
        yield from _in_url(url)
    for bearer in _BEARER.finditer(text):
        yield Secret(*bearer.span(1), "token")
    if dsn := _MYSQL_DSN.match(text):
        yield Secret(*dsn.span(1), "password")
    if _looks_random(text):
        yield Secret(0, len(text), "token")


def _value_of(name: str, text: str, start: int, end: int) -> Iterator[Secret]:
    """The value of a name, if either says that it is a secret. A scheme such as Bearer is not part of it."""
    if scheme := _SCHEME.match(text, start, end):
        start = scheme.end()
    value = text[start:end]
    is_named = names_a_secret(name) or name.lower().lstrip("-") in _OTHER_SECRET_NAMES
    if _ABOUT_A_SECRET.search(name) or _NO_SECRET.fullmatch(value):
        is_named = False
    if is_named or _looks_random(value):
        yield Secret(start, end, name)


def _in_url(url: re.Match[str]) -> Iterator[Secret]:
    rest, offset = url[2], url.start(2)
    # A password may hold an unescaped @ or /, but a port followed by a path is no password.
    is_web = url[1].endswith(("http", "https"))
    ends = "/?@" if is_web else "?@"  # only a web path is likely to hold an @ of its own
    if login := re.match(rf"([^/:@\[]*):(?!\d+[/?#])([^@]*(?:@[^{ends}]*)*)@", rest):
        if _looks_random(login[1]):
            yield Secret(offset, offset + login.end(1), "token")
        yield Secret(offset + login.start(2), offset + login.end(2), "password")
    elif (user := re.match(r"([^/:@?]+)@", rest)) and (is_web or _looks_random(user[1])):
        yield Secret(offset, offset + user.end(1), "token")
    before = ""
    for part in re.finditer(r"(?<=[/=?#])[^/=?&#]+=*(?![^/?&#])", rest):
        follows_label = re.fullmatch(r"(api[-_]?)?(key|token|secret)", before, re.IGNORECASE)
        if (
            _looks_random(part[0])
            or _UUID.fullmatch(part[0])
            or (follows_label and part[0] not in ("mcp", "sse"))
        ):
            yield Secret(offset + part.start(), offset + part.end(), "token")
        before = part[0]


def _looks_random(word: str) -> bool:
    if not re.fullmatch(r"[\w+=.:~%-]+", word, re.ASCII) or re.match(r"-|sha256:|[\w.-]+=[^=]", word):
        return False
    if _KNOWN_PREFIX.fullmatch(word) or any(
        is_secret_variable("", piece) for piece in re.split("[.:%]", word)
    ):
        return True
    # Names consist of long runs of letters, while a token changes case or kind every few characters.
    runs = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", word)
    has_every_kind = all(re.search(kind, word) for kind in ("[a-z]", "[A-Z]", r"\d"))
    return len(word) >= 16 and has_every_kind and len(word) / len(runs) < 2.6
