"""Patterns that recognise eval's own report files, which are the only files that a report may overwrite."""

from reactcli.history.output_files import HTML_START_PATTERN, OutputKind

# Other programs write JUnit XML too, but not with exactly these attributes in this order.
JUNIT = OutputKind(
    "JUnit report of eval",
    r"<\?xml version='1.0' encoding='utf-8'\?>\n<testsuites>\n"
    r'  <testsuite name="[^"]*" time="[\d.]+" tests="\d+" failures="\d+" errors="\d+"(?: /)?>',
)
HTML = OutputKind("HTML report of eval", f"{HTML_START_PATTERN}Eval of ")
