"""Renders events as HTML. A page is a single file that has no scripts and cannot load anything."""

import re
from html import escape

from reactcli.core.messages import Json, to_json

_CONTENT_SECURITY_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
# Bidirectional control characters reorder text so that it reads as something else. They are shown escaped.
_BIDI_CONTROLS = re.compile("[\u202a-\u202e\u2066-\u2069]")
_STYLE = """
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
body { max-width: 50rem; margin: 2rem auto; padding: 0 1rem }
section { border-left: 4px solid var(--edge, gray); margin: 1rem 0; padding: 0 1rem }
section h2 { font-size: .85rem; margin: 0; opacity: .75 }
img { display: block; max-width: 100%; margin: .5rem 0 }
pre { white-space: pre-wrap; overflow-wrap: anywhere; margin: .25rem 0 }
.question { margin-top: 2.5rem; --edge: currentColor } .thought { --edge: #a371f7 }
.call { --edge: #2f9bd6 } .observation { --edge: #3fb950 } .result { --edge: #d29922 }
section.failed { --edge: #f85149 } section.stubbed { border-left-style: dotted }
.question pre, .thought pre, .result pre { font: inherit }
"""


def render_page(title: str, body: str, style: str = "") -> str:
    """Return a complete page. `body` is HTML, and `style` is CSS that is added to the default style."""
    body = _BIDI_CONTROLS.sub(lambda match: ascii(match[0])[1:-1], body)
    return (
        '<!doctype html>\n<meta charset="utf-8">\n<meta name="viewport" content="width=device-width">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_CONTENT_SECURITY_POLICY}">\n'
        f"<title>{escape(title)}</title>\n<style>{_STYLE}{style}</style>\n<h1>{escape(title)}</h1>\n{body}\n"
    )


def render_section(event: Json, extra_html: str = "") -> str:
    """Return the HTML for one event, which is a dict in the form that `--jsonl` prints."""
    heading, text = map(escape, format_event(event))
    classes = escape(event["type"])
    if event.get("ok") is False:
        classes += " failed"
    if event.get("stubbed"):
        classes += " stubbed"
    return f'<section class="{classes}"><h2>{heading}</h2><pre>{text}</pre>{extra_html}</section>'


def format_result_marks(is_ok: bool, is_stubbed: bool) -> str:
    """Return what follows the word Observation in a heading, such as " (failed)"."""
    marks = []
    if is_stubbed:
        marks.append("stubbed")
    if not is_ok:
        marks.append("failed")
    return f" ({', '.join(marks)})" if marks else ""


def format_event(event: Json) -> tuple[str, str]:
    """Return the heading and the plain text with which an event is displayed."""
    match event:
        case {"type": "result"}:
            heading = "Answer"
            text = event["answer"] or ""
        case {"type": "call"}:
            heading = "Action"
            text = f"{event['tool']} {to_json(event['arguments'])}"
        case {"type": "observation"}:
            is_ok = event.get("ok") is not False
            heading = "Observation" + format_result_marks(is_ok, bool(event.get("stubbed")))
            text = event["text"]
        case _:
            heading = event["type"].capitalize()
            text = event["text"]
    if event.get("agent"):
        heading = f"{event['agent']} · {heading}"
    return heading, text
