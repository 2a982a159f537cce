"""report.html in Chromium."""

import shutil
import time

import pytest

from core_lanes import Asked, Case, Evidence, Findings, Gate, Lane, LaneSettings, Metric
from core_lanes.seeded import Seeded
from core_lanes.views import Table

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("inline")]

AWKWARD = "</script><img src=x onerror=\"document.title='ran'\"> <!-- & \u2028 北京"


class Many(Lane):
    """Two systems answer each question, with contexts of about 1,000 tokens."""

    name = "many"
    summary = "many questions"
    settings_model = LaneSettings

    def __init__(self, count, lost=()):
        self.count, self.lost = count, lost

    def cases(self, plan):
        return [Case("only")]

    def run_case(self, case, bench):
        return Evidence()

    def judge(self, plan, results):
        findings, draws = Findings([Gate("ran", True, "")]), Seeded("turns")
        turns = [" ".join(f"w{word}" for word in draws.integers(5000, 25)) for _ in range(600)]
        for number in range(self.count):
            gold, text = f"gold {number}", AWKWARD if number == 7 else f"Question {number}?"
            for system, found in (("mine", number not in self.lost), ("theirs", number % 10 > 0)):
                lines = [text, *[gold] * found, *(turns[place] for place in draws.integers(600, 27))]
                kind = "odd" if number % 2 else "even"
                findings.questions.append(
                    Asked(f"c/{number}", system, text, kind, [gold], found, "\n".join(lines))
                )
        findings.metrics["mine.recall"] = Metric(1 - len(self.lost) / self.count, "higher", percent=True)
        columns = ["system", *(f"{budget:,} tokens" for budget in (512, 1000, 2000, 4000, 8000))]
        findings.views.append(Table("Recall", columns, [["mine", *["70.1 [65.2, 74.8]"] * 5]], headline=True))
        return findings


@pytest.fixture
def report(cli, plugin_of):
    """Opens the report of a check in which "mine" lost three questions."""
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        pytest.skip("Chromium is not on PATH")
    complaints = []

    def show(count):
        cli("run", "all", "--out", "old", plugins={"many": plugin_of(Many(count))})
        red = cli(
            "run", "all", "--check", "old", plugins={"many": plugin_of(Many(count, (7, 12, count - 1)))}
        )
        path = (red.folder / "report.html").resolve()
        page = browser.new_page(offline=True)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: request.url == path.as_uri() or complaints.append(request.url))
        started = time.perf_counter()
        page.goto(path.as_uri())
        page.wait_for_selector(".question")
        seconds, megabytes = time.perf_counter() - started, path.stat().st_size / 1e6
        print(f"{count} questions: {megabytes:.0f} MB, open in {seconds:.1f} s")
        return page

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield show
    assert complaints == []


def opened(page, text):
    question = page.locator(".question", has_text=text).first
    question.locator("summary").first.click()
    question.locator(".contexts").wait_for()
    return question


def test_it_opens_on_what_got_worse_and_compares_the_contexts(report):
    page = report(100)
    assert page.locator("main h2").all_inner_texts()[:2] == ["What got worse", "Questions"]
    assert page.locator(".regressions td").all_inner_texts()[1:] == ["100.0%", "97.0%", "-3.0 points, worse"]
    assert page.inner_text("#count") == "1 to 3 of 3"
    question = opened(page, "Question 12?")
    titles = question.locator(".contexts h4").all_inner_texts()
    assert titles == ["mine, as recorded", "mine missed", "theirs found"]
    assert "gold 12\n" in question.locator("del").all_text_contents()


def test_questions_are_filtered_by_system_type_outcome_and_words(report):
    page = report(100)
    for name, value, count in [
        ("outcome", "", "1 to 25 of 200"),
        ("system", "theirs", "1 to 25 of 100"),
        ("type", "even", "1 to 25 of 50"),
        ("outcome", "behind", "1 to 10 of 10"),
        ("type", "odd", "No question matches"),
    ]:
        page.select_option(f"[name={name}]", value)
        assert page.inner_text("#count") == count
    page.select_option("[name=outcome]", "found")
    page.click("#next")
    assert (page.inner_text("#count"), page.is_disabled("#next")) == ("26 to 50 of 50", True)
    page.fill("[name=words]", "question 33")
    assert page.inner_text("#count") == "1 to 1 of 1"


def test_what_a_system_wrote_stays_text(report):
    page = report(100)
    assert AWKWARD in opened(page, "onerror").locator(".contexts").text_content()
    assert (page.locator("img").count(), page.title().startswith("core-lanes")) == (0, True)


def test_it_is_whole_on_a_phone(report):
    page = report(100)
    page.set_viewport_size({"width": 390, "height": 800})
    opened(page, "onerror")
    page.evaluate("document.querySelectorAll('section > details').forEach(each => each.open = true)")
    assert (
        page.locator("html, .scroll").evaluate_all(
            "all => all.filter(e => e.scrollWidth > e.clientWidth).length"
        )
        == 0
    )


def test_ten_thousand_questions_leave_the_page_small(report):
    page = report(10_000)
    assert opened(page, "Question 9999?").locator("pre.gold").inner_text() == "gold 9999"
    page.select_option("[name=outcome]", "")
    assert page.inner_text("#count") == "1 to 25 of 20,000"
    assert page.locator("*").count() < 1000
