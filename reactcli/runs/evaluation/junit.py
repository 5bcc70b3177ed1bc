"""Renders an eval's report as JUnit XML, for CI."""

import re
from xml.etree import ElementTree

from reactcli.runs.evaluation.scores import Report

_INVALID_XML_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def render_junit_xml(report: Report) -> bytes:
    root = ElementTree.Element("testsuites")
    for score in report.scores:
        errors = score.errors
        if score.unfinished > 0:  # All unfinished questions are reported as one test case.
            errors += 1
        counts = {"tests": score.total + errors, "failures": score.total - score.passed, "errors": errors}
        suite = _add_element(root, "testsuite", name=score.name, time=f"{score.seconds:.3f}", **counts)
        for attempt in score.attempts_with("passed", "failed", "error"):
            name = f"{attempt.id}: {attempt.question[:200]}"
            if attempt.repeat > 1:
                name += f" (repeat {attempt.repeat})"
            seconds = f"{attempt.seconds:.3f}"
            test = _add_element(suite, "testcase", classname=score.name, name=name, time=seconds)
            if attempt.verdict != "passed":
                tag = "failure" if attempt.verdict == "failed" else "error"
                problem = _add_element(test, tag, message=attempt.fault)
                problem.text = _sanitize(attempt.answer or "")
        if score.unfinished:
            test = _add_element(suite, "testcase", classname=score.name, name="not finished")
            _add_element(test, "error", message=f"{score.unfinished} of the questions were not finished.")
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _add_element(parent: ElementTree.Element, tag: str, **attributes: object) -> ElementTree.Element:
    sanitized = {name: _sanitize(str(value)) for name, value in attributes.items()}
    return ElementTree.SubElement(parent, tag, sanitized)


def _sanitize(text: str) -> str:
    return _INVALID_XML_CHARACTER.sub("\ufffd", text)
