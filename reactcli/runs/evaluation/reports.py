"""Patterns that recognise eval's own report files, which are the only files that a report may overwrite."""

from reactcli.history.overwriting import PAGE_START, OutputKind

# Other programs write JUnit XML too, but not with exactly these attributes in this order.
JUNIT = OutputKind(
    "JUnit report of eval",
    r"<\?xml version='1.0' encoding='utf-8'\?>\n<testsuites>\n"
    r'  <testsuite name="[^"]*" time="[\d.]+" tests="\d+" failures="\d+" errors="\d+"(?: /)?>',
)
HTML = OutputKind("HTML report of eval", f"{PAGE_START}Eval of ")
