import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

pytestmark = pytest.mark.usefixtures("inline")

AWKWARD = "<b>x</b> | [bold]y[/bold] `z` $\\q$ ]]> & \x1b[31m \x01 \ud83d @someone 北京\n# z"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def failing(cli):
    return cli("run", "all", "--system=notebook/leaky")


def test_the_page_leads_with_what_failed_and_needs_no_network(failing):
    page = Page((failing.folder / "report.html").read_text())
    places = [page.text.index(words) for words in ("Failed: 3 of 4", "What failed", "the gold", "the trace")]
    assert places == sorted(places)
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert {"img", "table"} <= page.tags


def test_a_green_page_opens_on_the_scores(cli):
    page = cli("run", "all").text("report.html")
    assert re.findall("<h2>(\\w+)", page) == ["Scores", "echo", "Questions"]
    assert page.index("1,234") < page.index("<h2>echo")


def test_junit_has_a_test_per_gate_and_skips_what_was_not_covered(failing):
    root = ElementTree.parse(failing.folder / "junit.xml").getroot()
    assert [root.get(total) for total in ("tests", "failures", "errors", "skipped")] == ["5", "1", "0", "1"]
    assert root.find(".//failure/..").get("name") == "notebook/leaky.recall"


def test_the_summary_and_the_terminal_give_the_verdict(failing):
    summary = (failing.folder / "summary.md").read_text()
    assert summary.startswith("## core-lanes. Failed: 3 of 4 gates hold")
    for text in (summary, failing.output):
        assert "echo: notebook/leaky.recall: plain 0.25" in text


def test_a_systems_words_stay_text_in_every_output(cli, toy, monkeypatch):
    judge = toy.Echo.judge

    def relabel(lane, plan, results):
        plan.settings.__dict__["label"] = AWKWARD
        try:
            return judge(lane, plan, results)
        finally:
            plan.settings.__dict__["label"] = "plain"

    monkeypatch.setattr(toy.Echo, "judge", relabel)
    result = cli("run", "all", "--system=notebook/leaky")
    assert result.status == 1
    assert "\x1b" not in result.output
    assert "[bold]y[/bold]" in result.output

    page = Page((result.folder / "report.html").read_text())
    assert "b" not in page.tags
    assert "<b>x</b>" in page.text

    failure = ElementTree.parse(result.folder / "junit.xml").find(".//failure")
    assert failure.get("message").startswith("<b>x</b>")

    (plot,) = (result.folder / "plots").iterdir()
    assert re.fullmatch(r"[a-z0-9-]+\.svg", plot.name)
    assert "$\\q$" in "".join(ElementTree.parse(plot).getroot().itertext())

    outside_code = re.sub(r"`` .* ``", "", (result.folder / "summary.md").read_text())
    assert "\\<b\\>x\\</b\\> \\| \\[bold\\]" in outside_code
    assert not re.search(r"<b>|@someone|^# z", outside_code, re.MULTILINE)
