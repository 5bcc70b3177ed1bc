"""Finds secrets that are written literally in a command argument, a URL or a config value."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from reactcli.guard.secrets import is_secret_variable, is_secret_variable_name

_AUTH_SCHEME = re.compile(r"(?:Bearer|Basic|Token) +", re.IGNORECASE)
_FLAG = re.compile(r"--?[A-Za-z][\w.-]*")
_URL = re.compile(r"""(?<![\w+.-])([\w+.-]+)://([^\s"'<>]+)""")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_KNOWN_PREFIX = re.compile(r"(?:[sr]k[-_]|gh[opsu]_|github_pat_|glpat-|xox[a-z]-|hf_|tvly-|eyJ)[\w.=-]{8,}")
# Names that mention a secret but whose value is not one, such as --no-auth, --auth-type and --max-tokens.
_NON_SECRET_NAME = re.compile(
    r"^-*(no|use|max|skip|disable|enable)[-_]|tokenizer|[-_](type|mode|method|limit|timeout|env|name)$",
    re.IGNORECASE,
)
_EXTRA_SECRET_NAMES = ("sig", "signature", "bearer", "jwt", "pwd")
_NON_SECRET_VALUE = re.compile(r"true|false|none|oauth2?|latest|(\.{1,2}|~)/.*|/.*\.\w+", re.IGNORECASE)

# NAME=VALUE or NAME: VALUE, where the value is the rest of the argument.
_WHOLE_ARGUMENT_PAIR = re.compile(r"(?P<name>[\w.-]+)(?:=|:(?!//) *)(?P<value>.+)", re.DOTALL)
# Name and value pairs inside a longer argument.
_EMBEDDED_PAIRS = [
    # JSON, with or without escaped quotes
    re.compile(
        r'"(?P<name>[\w.-]+)(?P<quote>\\*")\s*:\s*(?P=quote)(?P<value>(?:(?!(?P=quote))\\?.)*+)(?P=quote)'
    ),
    # a connection string with semicolons
    re.compile(r"; *(?P<name>[\w ]+)=(?P<value>\{[^{}]*\}|[^;]+)"),
    # a query string, or pairs separated by spaces or commas
    re.compile(r"""(?<=[?&#\s,])(?P<name>[\w.-]+)=(?P<quote>['"])(?P<value>[^'"]*)(?P=quote)"""),
    re.compile(r"""(?<=[?&#\s,])(?P<name>[\w.-]+)=(?P<value>[^&#\s'"]+)"""),
    # a whole command line in one argument
    re.compile(r"""(?<!\S)(?P<name>--[\w.-]+) +(?=['"]?(?P<value>[^-\s'"][^\s'"]*))"""),
]
_BEARER = re.compile(r"""\bBearer +([^\s"'\\]+)""", re.IGNORECASE)
_MYSQL_DSN = re.compile(r"[\w.=-]+:(.+)@(?:tcp|unix)\(")


@dataclass(frozen=True)
class SecretSpan:
    start: int
    end: int
    name: str  # the secret's flag, header or parameter, or else "password" or "token"


def find_secrets(text: str, previous: str = "") -> list[SecretSpan]:
    """Return the secrets in `text`, in order and without overlaps.

    `previous` is the preceding argument, which may be the flag whose value is `text`.
    """
    secrets: list[SecretSpan] = []
    for secret in sorted(_find_candidates(text, previous), key=lambda span: (span.start, -span.end)):
        value = text[secret.start : secret.end]
        is_variable_reference = re.search(r"\$\{[^{}]+\}", value)
        if value and not is_variable_reference and (not secrets or secret.start >= secrets[-1].end):
            secrets.append(secret)
    return secrets


def _find_candidates(text: str, previous: str) -> Iterator[SecretSpan]:
    if _FLAG.fullmatch(previous) and not text.startswith("-"):
        yield from _find_in_pair(previous, text, 0, len(text))
    if previous in ("-u", "--user") and (login := re.fullmatch(r"[^:]+:(?!\d+$)(.+)", text)):
        yield SecretSpan(*login.span(1), "password")
    start = 0
    for _ in range(2):  # a pair can contain another, as in --env=NAME=VALUE
        if pair := _WHOLE_ARGUMENT_PAIR.fullmatch(text, start):
            yield from _find_in_pair(pair["name"], text, *pair.span("value"))
            start = pair.start("value")
    for pattern in _EMBEDDED_PAIRS:
        for pair in pattern.finditer(text):
            yield from _find_in_pair(pair["name"], text, *pair.span("value"))
    for url in _URL.finditer(text):
        yield from _find_in_url(url)
    for bearer in _BEARER.finditer(text):
        yield SecretSpan(*bearer.span(1), "token")
    if dsn := _MYSQL_DSN.match(text):
        yield SecretSpan(*dsn.span(1), "password")
    if _looks_random(text):
        yield SecretSpan(0, len(text), "token")


def _find_in_pair(name: str, text: str, start: int, end: int) -> Iterator[SecretSpan]:
    """Yield the value `text[start:end]` if it or its name suggests a secret.

    A leading authorization scheme, such as Bearer, is not part of the secret.
    """
    if scheme := _AUTH_SCHEME.match(text, start, end):
        start = scheme.end()
    value = text[start:end]
    is_secret_by_name = is_secret_variable_name(name) or name.lower().lstrip("-") in _EXTRA_SECRET_NAMES
    if _NON_SECRET_NAME.search(name) or _NON_SECRET_VALUE.fullmatch(value):
        is_secret_by_name = False
    if is_secret_by_name or _looks_random(value):
        yield SecretSpan(start, end, name)


def _find_in_url(url: re.Match[str]) -> Iterator[SecretSpan]:
    """Yield the secrets in a URL's user info, path, query and fragment."""
    rest = url[2]
    offset = url.start(2)
    is_http = url[1].endswith(("http", "https"))
    terminators = "/?@" if is_http else "?@"  # only an HTTP path is likely to contain an @ of its own
    # A password may contain an unescaped @ or /, but a port followed by a path is not a password.
    if login := re.match(rf"([^/:@\[]*):(?!\d+[/?#])([^@]*(?:@[^{terminators}]*)*)@", rest):
        if _looks_random(login[1]):
            yield SecretSpan(offset, offset + login.end(1), "token")
        yield SecretSpan(offset + login.start(2), offset + login.end(2), "password")
    else:
        user = re.match(r"([^/:@?]+)@", rest)
        if user and (is_http or _looks_random(user[1])):
            yield SecretSpan(offset, offset + user.end(1), "token")
    previous = ""
    for part in re.finditer(r"(?<=[/=?#])[^/=?&#]+=*(?![^/?&#])", rest):
        follows_label = re.fullmatch(r"(api[-_]?)?(key|token|secret)", previous, re.IGNORECASE)
        if (
            _looks_random(part[0])
            or _UUID.fullmatch(part[0])
            or (follows_label and part[0] not in ("mcp", "sse"))
        ):
            yield SecretSpan(offset + part.start(), offset + part.end(), "token")
        previous = part[0]


def _looks_random(word: str) -> bool:
    if not re.fullmatch(r"[\w+=.:~%-]+", word, re.ASCII) or re.match(r"-|sha256:|[\w.-]+=[^=]", word):
        return False
    if _KNOWN_PREFIX.fullmatch(word):
        return True
    if any(is_secret_variable("", piece) for piece in re.split("[.:%]", word)):
        return True
    # A name has long runs of letters, while a token switches between cases and digits every few characters.
    runs = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", word)
    has_both_cases_and_digits = all(re.search(pattern, word) for pattern in ("[a-z]", "[A-Z]", r"\d"))
    return len(word) >= 16 and has_both_cases_and_digits and len(word) / len(runs) < 2.6
