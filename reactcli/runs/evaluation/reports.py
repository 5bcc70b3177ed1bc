"""How to recognise the report files that eval has written, which are the only ones that it replaces."""

from reactcli.history.overwriting import PAGE_START, OutputKind

# Other programs write JUnit XML too, but not with just these attributes in this order.
JUNIT = OutputKind(
    "JUnit report of eval",
    r"<\?xml version='1.0' encoding='utf-8'\?>\n<testsuites>\n"
    r'  <testsuite name="[^"]*" time="[\d.]+" tests="\d+" failures="\d+" errors="\d+"(?: /)?>',
)
HTML = OutputKind("HTML report of eval", f"{PAGE_START}Eval of ")
