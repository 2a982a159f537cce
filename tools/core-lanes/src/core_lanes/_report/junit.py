"""`junit.xml`: a suite per lane, a test per gate, and a skipped test for each thing not covered."""

from xml.etree import ElementTree

from core_lanes._report.text import printable
from core_lanes._report.verdict import failures
from core_lanes._running.aggregate import Run

_TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render(run: Run) -> str:
    root = ElementTree.Element("testsuites", name="core-lanes")
    stacks = {failure.subject: failure.traceback for failure in failures(run)}
    for name, entry in run.scorecard.lanes.items():
        suite = ElementTree.SubElement(root, "testsuite", name=name, time=f"{run.seconds[name]:.3f}")
        if fault := run.lanes[name].fault:
            _add(suite, "runs", "error", fault.message, fault.traceback)
        for gate in entry.gates:
            result = None if gate.passed else "skipped" if gate.known else "failure"
            _add(suite, gate.name, result, gate.detail, stacks.get(f"{name}: {gate.name}", ""))
        if run.recorded and not entry.error:
            worse = [each.line for each in run.changes if each.lane == name and each.fails]
            _add(suite, "no_regression", "failure" if worse else None, "\n".join(worse))
        for reason in entry.not_covered:
            _add(suite, f"not covered: {reason}", "skipped", reason)
    if run.scorecard.errors:
        suite = ElementTree.SubElement(root, "testsuite", name="core-lanes")
        for number, error in enumerate(run.scorecard.errors, 1):
            _add(suite, f"error {number}", "error", error)
    for element in (root, *root):
        element.attrib |= {total: str(len(list(element.iter(tag)))) for total, tag in _TOTALS.items()}
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _add(suite: ElementTree.Element, name: str, result: str | None, message: str, body: str = "") -> None:
    case = ElementTree.SubElement(suite, "testcase", classname=suite.attrib["name"], name=printable(name))
    if result:
        ElementTree.SubElement(case, result, message=printable(message)).text = printable(body or message)
