"""An eval's report as JUnit XML, for CI."""

import re
from xml.etree import ElementTree

from reactcli.runs.evaluation.scores import Report

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def junit_xml(report: Report) -> bytes:
    root = ElementTree.Element("testsuites")
    for score in report.scores:
        errors = score.errors + (score.unfinished > 0)
        counts = {"tests": score.total + errors, "failures": score.total - score.passed, "errors": errors}
        suite = _add(root, "testsuite", name=score.name, time=f"{score.seconds:.3f}", **counts)
        for attempt in score.having("passed", "failed", "error"):
            name = f"{attempt.id}: {attempt.question[:200]}"
            if attempt.repeat > 1:
                name += f" (repeat {attempt.repeat})"
            test = _add(suite, "testcase", classname=score.name, name=name, time=f"{attempt.seconds:.3f}")
            if attempt.verdict != "passed":
                tag = "failure" if attempt.verdict == "failed" else "error"
                _add(test, tag, message=attempt.fault).text = _NOT_XML.sub("\ufffd", attempt.answer or "")
        if score.unfinished:
            test = _add(suite, "testcase", classname=score.name, name="not finished")
            _add(test, "error", message=f"{score.unfinished} of the questions were not finished.")
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _add(parent: ElementTree.Element, tag: str, **attributes: object) -> ElementTree.Element:
    written = {name: _NOT_XML.sub("\ufffd", str(value)) for name, value in attributes.items()}
    return ElementTree.SubElement(parent, tag, written)
