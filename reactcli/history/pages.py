"""HTML pages that show steps. Each is one file, with no script, that can load nothing."""

import re
from html import escape

from reactcli.core.messages import Json, to_json

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_TURNS_TEXT = re.compile("[\u202a-\u202e\u2066-\u2069]")  # so that it would read as something else
_STYLE = """
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
body { max-width: 50rem; margin: 2rem auto; padding: 0 1rem }
section { border-left: 4px solid var(--edge, gray); margin: 1rem 0; padding: 0 1rem }
section h2 { font-size: .85rem; margin: 0; opacity: .75 }
img { display: block; max-width: 100%; margin: .5rem 0 }
pre { white-space: pre-wrap; overflow-wrap: anywhere; margin: .25rem 0 }
.question { margin-top: 2.5rem; --edge: currentColor } .thought { --edge: #a371f7 }
.call { --edge: #2f9bd6 } .observation { --edge: #3fb950 } .result { --edge: #d29922 }
.question pre, .thought pre, .result pre { font: inherit }
"""


def page(title: str, body: str, style: str = "") -> str:
    body = _TURNS_TEXT.sub(lambda found: ascii(found[0])[1:-1], body)
    return (
        '<!doctype html>\n<meta charset="utf-8">\n<meta name="viewport" content="width=device-width">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        f"<title>{escape(title)}</title>\n<style>{_STYLE}{style}</style>\n<h1>{escape(title)}</h1>\n{body}\n"
    )


def section(event: Json, more_html: str = "") -> str:
    """An event, in the form that `--jsonl` prints."""
    heading, text = map(escape, in_words(event))
    return (
        f'<section class="{escape(event["type"])}"><h2>{heading}</h2><pre>{text}</pre>{more_html}</section>'
    )


def in_words(event: Json) -> tuple[str, str]:
    """An event's heading and text."""
    match event:
        case {"type": "result"}:
            heading, text = "Answer", event["answer"] or ""
        case {"type": "call"}:
            heading, text = "Action", f"{event['tool']} {to_json(event['arguments'])}"
        case {"type": "observation", "ok": False}:
            heading, text = "Observation (failed)", event["text"]
        case _:
            heading, text = event["type"].capitalize(), event["text"]
    if event.get("agent"):
        heading = f"{event['agent']} · {heading}"
    return heading, text
