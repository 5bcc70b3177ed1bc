"""The embedded model's progress bar, and the advice to compile its engine."""

import io
import sys

import pytest
from rich.console import Console

from reactcli.core.errors import UsageError
from reactcli.core.events import Delta, Progress
from reactcli.models.embedded import progress
from reactcli.models.embedded.native_build import format_advice, suggest_native_build
from reactcli.ui.trace import Trace

WHEEL = "CPU : AVX = 1 | AVX2 = 1 | REPACK = 1 | "


def report(cached, processed):
    return {"prompt_progress": {"cache": cached, "processed": processed}}


def test_progress_spans_the_requests_of_one_prompt_and_leaves_out_cached_tokens(monkeypatch):
    now = 0.0
    monkeypatch.setattr(progress.time, "monotonic", lambda: now)
    meter = progress.ProgressMeter(prompt_tokens=1000)
    events = list(meter.update(report(600, 600)))
    now = 5.0
    events += meter.update(report(600, 700))
    now = 10.0
    events += meter.update(report(700, 800))
    events += meter.update({"content": "Hi"})
    assert events == [Progress(0, 400), Progress(100, 400, 15.0), Progress(200, 400, 10.0)]


def test_a_short_read_reports_no_progress():
    assert not list(progress.ProgressMeter(prompt_tokens=1000).update(report(950, 982)))


def test_the_bar_shows_the_time_left_until_the_reply_starts():
    def render():
        with console.capture() as capture:
            console.print(trace)
        return capture.get()

    console = Console(file=io.StringIO(), width=80)
    trace = Trace(console, None)
    trace.show(Progress(100, 400, 75.2))
    assert "Reading" in render() and "25%, 1:15 left" in render()
    trace.show(Delta("Hello"))
    assert render().strip() == "Hello"


@pytest.mark.parametrize(
    ("cpu", "engine"),
    [
        ("flags : avx avx2", WHEEL),
        ("flags : avx2 avx512f avx512_vnni amx_int8", f"{WHEEL}AVX512 = 1 | AVX512_VNNI = 1 | "),
        ("Features : fp asimd asimddp", "CPU : NEON = 1 | DOTPROD = 1 | "),
    ],
)
def test_no_build_is_advised_if_the_engine_uses_what_the_cpu_has(cpu, engine):
    assert format_advice(cpu, engine, "1.2") is None


def test_an_engine_that_cannot_be_imported_is_reported_with_the_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(UsageError, match="--only-binary xllamacpp"):
        suggest_native_build()


def test_a_build_of_the_same_version_is_advised_if_the_cpu_has_more():
    advice = format_advice("flags : avx2 avx512f avx512_vnni", WHEEL, "1.2")
    assert "AVX512 or AVX512_VNNI" in advice and advice.endswith("--no-binary xllamacpp xllamacpp==1.2")
    assert "CXXFLAGS" not in advice
    assert "\nCXXFLAGS=-mno-amx-int8 " in format_advice("flags : avx512f amx_int8", WHEEL, "1.2")
