"""The built-in tools that use the web, tested against local servers."""

import itertools
import json
import re

import pytest

from reactcli.tools.builtin import fetch
from tests.support.command import public_data
from tests.support.server import Response, free_port


def recorded(name):
    case = json.loads(public_data(f"services/{name}.json").read_text())
    return Response(case["body"], int(case["status"]), case["content_type"])


@pytest.fixture
def served(load, serve):
    """Return a function that loads tools with their `base_url` set to a loopback server."""

    def start(respond, *names, extra=""):
        server = serve(respond if callable(respond) else lambda _: respond)
        use = load("".join(f'[tools.{name}]\nbase_url = "{server.url}"\n{extra}\n' for name in names))
        use.received = server.received
        return use

    return start


def wikipedia(page):
    hits = {"search": [{"title": "Mercury (planet)"}, {"title": "Mercury (element)"}]}
    return lambda request: Response({"query": hits if "list" in request.query else {"pages": {"1": page}}})


def test_wikipedia_search_then_lookup(served):
    text = "Oaks are trees. They grow slowly.\n\n== Uses ==\nThe wood is hard. Wood burns."
    use = served(wikipedia({"title": "Oak tree", "extract": text}), "search_wikipedia", "lookup_wikipedia")
    assert not use("lookup_wikipedia", keyword="wood").ok
    found = use("search_wikipedia", topic="oak", language="de").text
    assert found == "Oak tree: Oaks are trees. They grow slowly.\nhttps://de.wikipedia.org/wiki/Oak_tree"
    sentences = [use("lookup_wikipedia", keyword="wood").text for _ in range(3)]
    assert sentences == [
        "(1 of 2) The wood is hard.",
        "(2 of 2) Wood burns.",
        "No more sentences hold 'wood'.",
    ]
    assert use.received[0].headers["user-agent"].startswith("reactcli/")


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ({"missing": ""}, "Could not find"),
        ({"extract": "x", "pageprops": {"disambiguation": ""}}, "several meanings"),
    ],
)
def test_wikipedia_suggests_other_titles(served, page, expected):
    text = served(wikipedia(page), "search_wikipedia")("search_wikipedia", topic="Mercury").text
    assert expected in text and "Mercury (planet); Mercury (element)" in text


def test_wikipedia_with_recorded_responses(served):
    def search(page, hits):
        replies = {False: recorded(page), True: recorded(hits)}
        use = served(lambda request: replies["list" in request.query], "search_wikipedia")
        return use("search_wikipedia", topic="Python").text

    assert "Python is a high-level" in search("wikipedia-extract", "wikipedia-search")
    assert "Similar titles: Python (programming language)" in search("wikipedia-missing", "wikipedia-search")
    assert "search is disabled" in search("wikipedia-missing", "wikipedia-error-200")


@pytest.mark.parametrize(
    ("rate", "path"), [({"rate": 0.9}, "/v2/rate/USD/EUR"), ({"rates": {"EUR": 0.9}}, "/v1/latest")]
)
def test_forex(served, rate, path):
    use = served(Response({"date": "2026-01-02", **rate}), "forex_conversion")
    text = use("forex_conversion", amount=50, source="usd", target="eur").text
    assert text == "50 USD = 45.00 EUR (rate 0.9 on 2026-01-02)" and use.received[-1].path == path


def test_forex_without_a_rate(served):
    use = served(Response({}, 404), "forex_conversion")
    assert "no rate" in use("forex_conversion", amount=1, source="USD", target="XXX").text


@pytest.mark.parametrize(
    ("name", "expected"), [("latest", "85.31 EUR (rate 0.8531 on 2025-12-17)"), ("not-found", "no rate")]
)
def test_forex_with_recorded_responses(served, name, expected):
    use = served(recorded(f"frankfurter-{name}"), "forex_conversion")
    assert expected in use("forex_conversion", amount=100, source="USD", target="EUR").text


HIT = {"title": "Oak", "url": "https://example.org/oak"}


@pytest.mark.parametrize(
    ("key", "header", "reply"),
    [
        ("TAVILY_API_KEY", "authorization", {"results": [{**HIT, "content": "A tree"}]}),
        (
            "BRAVE_API_KEY",
            "x-subscription-token",
            {"web": {"results": [{**HIT, "description": "A <b>tree</b>"}]}},
        ),
        ("UNUSED", None, {"results": [{**HIT, "content": "A tree"}]}),
    ],
)
def test_web_search_uses_what_is_configured(served, monkeypatch, key, header, reply):
    monkeypatch.setenv(key, "search-key")
    use = served(Response(reply), "web_search")
    assert use("web_search", query="oak").text == "Oak\nhttps://example.org/oak\nA tree"
    if header:
        assert "search-key" in use.received[0].headers[header]
    else:
        assert use.received[0].query["format"] == "json"


@pytest.mark.parametrize(
    ("key", "name"), [("TAVILY_API_KEY", "tavily-search"), ("BRAVE_API_KEY", "brave-web-search")]
)
def test_web_search_with_recorded_responses(served, monkeypatch, key, name):
    monkeypatch.setenv(key, "search-key")
    text = served(recorded(name), "web_search")("web_search", query="x").text
    assert "\nhttps://" in text and "<strong>" not in text


def test_a_tool_without_its_api_key_is_not_offered(load):
    use = load('[tools.web_search]\nprovider = "brave"')
    assert (use.names, use.unavailable) == ([], {"web_search": "needs BRAVE_API_KEY"})


def test_a_connection_error_says_that_the_network_may_be_offline(load):
    use = load(f'[tools.search_wikipedia]\nbase_url = "http://127.0.0.1:{free_port()}"')
    assert "offline" in use("search_wikipedia", topic="oak").text


def test_fetch_returns_readable_bounded_text(served):
    pages = {
        "/": Response("<title>T</title><script>x()</script><p>a &amp;\n b<li>c", content_type="text/html"),
        "/old": Response("é".encode("latin-1"), content_type="text/plain; charset=latin-1"),
        "/endless": Response(itertools.repeat(b"y\n" * 50_000), content_type="text/plain"),
        "/image": Response(b"\x89PNG", content_type="image/png"),
        "/loop": Response(status=302, headers={"location": "/loop"}),
    }
    use = served(lambda request: pages[request.path], "fetch_url")
    assert use("fetch_url", url="/").text == "T\n\na & b\n- c" and use("fetch_url", url="/old").text == "é"
    for url, expected in [
        ("/endless", "limit"),
        ("/image", "not text"),
        ("/loop", "redirects"),
        ("file:///a", "Only http"),
    ]:
        assert expected in use("fetch_url", url=url).text


def test_private_addresses_are_refused_also_after_a_redirect(load, serve, served):
    private = serve(lambda _: Response("secret", content_type="text/plain"))
    for url in (private.url, private.url.replace("127.0.0.1", "localhost")):
        assert "private address" in load("[tools.fetch_url]")("fetch_url", url=url).text
    use = served(Response(status=302, headers={"location": private.url}), "fetch_url")
    assert "private address" in use("fetch_url", url="/").text and not private.received
    assert load("[tools.fetch_url]\nallow_private = true")("fetch_url", url=private.url).text == "secret"


def test_addresses_are_classified():
    private = (
        "127.0.0.1 10.1.2.3 192.168.0.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1 ::1 fe80::1%eth0 fd00::1"
    )
    disguised = "::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::"
    assert not list(filter(fetch.is_public, f"{private} {disguised}".split()))
    assert all(map(fetch.is_public, ["93.184.216.34", "2606:2800:220:1::1"]))


def test_a_page_keeps_its_links_and_its_own_encoding(served):
    page = '<meta charset="windows-1250"><h1>Łódź</h1><p>See <a href="b_c">2*3</a><nav>menu</nav>'
    use = served(Response(page.encode("cp1250"), content_type="text/html"), "fetch_url")
    assert re.fullmatch(
        r"# Łódź\n\nSee \[2\*3\]\(http://127.0.0.1:\d+/a/b_c\)", use("fetch_url", url="/a/").text
    )


def test_a_page_of_unclosed_tags_is_still_read(served):
    use = served(Response("<div><b>word " * 2000, content_type="text/html"), "fetch_url")
    assert "word" in use("fetch_url", url="/").text
