"""`junit.xml`: a suite per lane, a test per gate, and a skipped test for each thing not covered."""

from xml.etree import ElementTree

from core_lanes._aggregate import Run
from core_lanes._report.text import printable

_TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render(run: Run) -> str:
    root = ElementTree.Element("testsuites", name="core-lanes")
    for name, entry in run.scorecard.lanes.items():
        suite = ElementTree.SubElement(root, "testsuite", name=name, time=f"{run.seconds[name]:.3f}")
        if fault := run.lanes[name].fault:
            _add(suite, "runs", "error", fault.message, fault.traceback)
        for gate in entry.gates:
            _add(suite, gate.name, None if gate.passed else "failure", gate.detail)
        for reason in entry.not_covered:
            _add(suite, f"not covered: {reason}", "skipped", reason)
    check = run.scorecard.check
    if check or run.scorecard.errors:
        suite = ElementTree.SubElement(root, "testsuite", name="core-lanes")
        for number, error in enumerate(run.scorecard.errors, 1):
            _add(suite, f"error {number}", "error", error)
        if check:
            _add(
                suite, "no_regression", "failure" if check.regressions else None, "\n".join(check.regressions)
            )
    for element in (root, *root):
        element.attrib |= {total: str(len(list(element.iter(tag)))) for total, tag in _TOTALS.items()}
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _add(suite: ElementTree.Element, name: str, result: str | None, message: str, body: str = "") -> None:
    case = ElementTree.SubElement(suite, "testcase", classname=suite.attrib["name"], name=printable(name))
    if result:
        ElementTree.SubElement(case, result, message=printable(message)).text = printable(body or message)
