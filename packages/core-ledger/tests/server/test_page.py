"""Each job of the page, in Chromium. Any script error, policy violation or outside request fails a test."""

import json
import re
import shutil
import sys
from datetime import UTC, datetime, timedelta

import pytest

from core_ledger import Claim

pytestmark = pytest.mark.slow

AWKWARD = "<img src=x onerror=\"document.title='ran'\"> </pre> & 🙂 北京"
JARGON = re.compile("namespace|capsule|claim|predicate|source.id|undefined|null|NaN", re.IGNORECASE)
PLACES = ("facts", "ask", "history", "history?message=Porto", "data")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def expect():
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    return expect


@pytest.fixture
def visit(browser, site):
    """Signs in by a link, and goes to a part of the page."""
    faults, contexts = [], []

    def go(place="facts", *, at=site, allowed=(), **options):
        options = {"locale": "en-GB", "timezone_id": "America/Los_Angeles"} | options
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Failed to load" in line.text or faults.append(line.text))
        page.on("request", lambda request: at.url in request.url or faults.append(request.url))
        page.goto(f"{at.url}/#invitation={at.token('ana', invitation=True, **dict(allowed))}")
        page.wait_for_selector("nav")
        assert "invitation" not in page.url
        page.goto(f"{at.url}/#{place}")
        return page

    yield go
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def ana(site):
    """Her facts are added after their events, as a model's are."""
    remote = site.remote("ana")
    for place, day in (("Leeds", "2024-02-11"), ("Lisbon", "2025-03-02"), ("Porto", "2025-06-14")):
        said = {"session": f"about {place}", "occurred_at": day}
        remote.remember("ana", f"I moved to {place}.", source_id=place, speaker="user", **said)
        remote.remember("ana", "Good luck there!", speaker="assistant", **said)
        remote.add_claims("ana", place, [Claim("user", "lives_in", place, replaces=True)], origin="model")
    return remote


def values(remote):
    return sorted(fact.value for fact in remote.profile("ana"))


def press(page, name):
    page.get_by_role("button", name=re.compile(f"^{name}")).first.click()


def confirm(page, name):
    page.get_by_role("dialog").get_by_role("button", name=name).click()
    page.wait_for_selector("dialog", state="detached")


def test_a_fact_has_its_date_its_words_and_its_earlier_values(visit, expect, ana):
    page = visit()
    expect(page.locator(".timeline li")).to_contain_text(
        ["Since 14 Jun 2025", "Lisbon2 Mar 2025 to 14 Jun 2025", "Leeds11 Feb 2024 to 2 Mar 2025"]
    )
    page.get_by_label("Find a fact").fill("allergy")
    expect(page.locator("main")).to_contain_text("No fact has those words")
    page.get_by_label("Find a fact").fill("lisb")
    page.get_by_role("link", name="I moved to Porto").click()
    expect(page.locator(".target")).to_contain_text("I moved to Porto.")


def test_a_fact_is_pinned_corrected_ended_and_added(visit, expect, ana):
    page = visit()
    press(page, "Pin: Porto")
    expect(page.locator(".now")).to_contain_text("Pinned")
    assert (ana.expand("ana", "Porto").pinned, values(ana)) == (True, ["Porto"])
    press(page, "Unpin: Porto")
    expect(page.locator(".now")).not_to_contain_text("Pinned")
    expect(page.locator(".timeline li")).to_have_count(3)

    press(page, "Correct: Porto")
    page.get_by_role("dialog").get_by_role("textbox").fill("Braga")
    confirm(page, "Save")
    expect(page.locator(".timeline li")).to_contain_text(["Braga", "Porto14 Jun 2025 to", "Lisbon"])
    assert values(ana) == ["Braga"]

    press(page, "End: Braga")
    confirm(page, "End it")
    expect(page.locator(".now")).to_have_count(0)
    press(page, "Show more")
    expect(page.locator(".other")).to_have_text([re.compile(f"^{x}.* to ") for x in ("Br", "Po", "Li", "Le")])
    assert values(ana) == []

    press(page, "Add a fact")
    page.get_by_label("Topic").fill("allergy")
    page.get_by_label("What is true").fill("peanuts")
    confirm(page, "Add")
    expect(page.locator(".now")).to_contain_text("peanuts")
    assert values(ana) == ["peanuts"]


def test_forgetting_shows_what_will_go_and_takes_no_more(visit, expect, ana):
    ana.remember("ana", "So you moved to Porto.", speaker="assistant", derived_from="Porto")
    page = visit()
    press(page, "Forget: Porto")
    expect(page.locator("dialog li")).to_contain_text(["I moved to Porto.", "So you moved", "Lives inPorto"])
    page.keyboard.press("Enter")  # The focus starts on Cancel.
    expect(page.locator("dialog")).to_have_count(0)
    assert ana.stats().events == 7
    press(page, "Forget: Porto")
    confirm(page, "Forget 2 messages")
    expect(page.locator(".now")).to_contain_text("Lisbon")

    ana.retire("ana", ana.remember("ana", "Set aside.", session="about Leeds"))
    page.goto(page.url.replace("#facts", "#history?message=Leeds"))
    press(page, "Forget conversation")
    expect(page.locator("dialog")).to_contain_text(re.compile("erases 3 messages.*Some are not listed"))
    late = ana.remember("ana", "Said after the preview.", session="about Leeds")
    confirm(page, "Forget 3 messages")
    expect(page.locator("h1")).to_have_text("History")
    assert [event.source_id for event in ana.events("ana", session="about Leeds")] == [late]


def test_a_projects_fact_is_forgotten_in_that_project_alone(visit, expect, site):
    remote = site.remote("ana")
    for project, tool in (("shop", "npm"), ("shop", "pnpm"), ("blog", "npm")):
        claim = Claim("repo", "installer", tool, replaces=True, local=True)
        remote.remember("ana", f"We install with {tool}.", claims=[claim], metadata={"project": project})
    page = visit()
    page.locator(".topic", has_text="Project: shop").get_by_label("Forget: npm").click()
    confirm(page, "Forget 1 message")
    expect(page.locator(".other")).to_have_count(0)
    assert values(remote) == ["npm", "pnpm"]


def test_with_no_facts_it_says_how_to_get_them(visit, expect, site, site_with, tmp_path):
    page = visit()
    expect(page.locator(".empty")).to_contain_text("Bring in your conversations")
    site.remote().remember("ana", "I keep bees.", speaker="user")
    page.reload()
    expect(page.locator(".empty")).to_contain_text("--llm")

    fact = {
        "n": 1,
        "quote": "I keep bees",
        "subject": "user",
        "predicate": "keeps",
        "value": "bees",
        "op": "add",
    }
    (model := tmp_path / "model.py").write_text(f"print({json.dumps({'facts': [fact]})!r})")
    with_model = site_with(llm=f"cmd:{sys.executable} {model}")
    with_model.remote().remember("ana", "I keep bees.", speaker="user")
    press(page := visit(at=with_model), "Find facts now")
    expect(page.locator(".now strong")).to_have_text("bees")


def test_ask_shows_exactly_what_a_model_gets(visit, expect, ana):
    page = visit("ask")
    page.get_by_label("Room for the answer").select_option("100")
    for date in ("", "2025-04-01"):
        page.get_by_label("As things stood on").fill(date)
        page.get_by_label("Your question").fill("Where have I moved to?")
        page.get_by_label("Your question").press("Enter")
        options = {"as_of": date or None, "timezone": "America/Los_Angeles"}
        capsule = ana.recall("ana", "Where have I moved to?", 100, **options)
        expect(page.locator("pre")).to_have_js_property("textContent", capsule.text)
        assert ("Porto" in capsule.text) == (not date)
        expect(page.locator(".entry:has(.tag)")).to_have_count(len(capsule.items))
    expect(page.locator("main")).to_contain_text("Has words of your question")
    expect(page.locator(".entry .meta").first).not_to_contain_text("202")  # The answer has the dates.
    page.get_by_label("As things stood on").fill("2001-01-01")
    expect(page.locator(".empty")).to_contain_text("Nothing remembered")


def test_history_is_paged_filtered_and_searched(visit, expect, site):
    start = datetime(2025, 1, 1, 20, tzinfo=UTC)
    site.remote().remember_many(
        "ana",
        [
            {
                "text": "🙂 The kiln is fired on Sundays." if n == 550 else f"Line {n}.",
                "session": "long" if n < 1100 else f"short {n}",
                "occurred_at": start + (timedelta(seconds=n) if n < 1100 else timedelta(days=n - 1099)),
                "metadata": {"project": "pots" if n < 1100 else "shop"},
            }
            for n in range(1150)
        ],
    )
    page = visit("history")
    expect(page.locator("section h2").first).to_contain_text("20 February 2025")
    press(page, "Show more")
    expect(page.locator(".entry")).to_have_count(51)
    page.get_by_label("Project").select_option("pots")
    expect(page.locator(".entry")).to_have_text([re.compile("1,100 messages")])
    page.get_by_role("searchbox").fill("kiln")
    press(page, "Search")
    page.locator("mark").click()
    expect(page.locator(".target")).to_be_in_viewport()
    for direction in ("earlier", "later"):
        press(page, f"Show {direction} messages")
    expect(page.locator(".messages .text")).to_have_count(1100)
    assert page.locator(".messages .text").all_inner_texts()[:550] == [f"Line {n}." for n in range(550)]
    page.go_back()
    expect(page.locator("mark")).to_have_text("kiln")
    page.get_by_label("Project").select_option("shop")
    expect(page.locator(".empty")).to_contain_text("Nothing found")


def test_a_message_is_edited_and_forgotten(visit, expect, ana):
    page, before = visit("history?message=Porto"), ana.expand("ana", "Porto")
    press(page, "Edit: I moved")
    page.get_by_role("textbox").fill("I moved to Gaia.")
    confirm(page, "Save")
    expect(page.locator(".messages .text")).to_have_text(["I moved to Gaia.", "Good luck there!"])
    after = ana.expand("ana", "Porto")
    assert (after.day, after.precision, after.session) == (before.day, "day", before.session)
    page.get_by_text("Earlier versions").click()
    expect(page.locator("blockquote")).to_have_text("I moved to Porto.")

    press(page, "Edit: I moved")
    ana.replace("ana", "Porto", "Changed elsewhere.", session="about Porto")
    page.get_by_role("textbox").fill("Mine.")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("changed elsewhere")
    confirm(page, "Cancel")
    press(page, "Forget: I moved")
    confirm(page, "Forget 1 message")
    expect(page.locator(".messages .text")).to_have_text(["Good luck there!"])
    assert not ana.contains("ana", "Porto")


@pytest.mark.parametrize("time", ["2025-06-14", "undated"])
def test_a_pinned_message_keeps_its_place_pin_and_expiry_through_an_edit(visit, expect, site, time):
    said = {"session": "s", "occurred_at": time, "expires_at": "2999-01-01"}
    (remote := site.remote()).remember_many("ana", [said | {"text": x, "source_id": x} for x in "abc"])
    page, before = visit("history?message=c"), remote.expand("ana", "a")
    press(page, "Pin: a")
    expect(page.locator(".messages")).to_contain_text("Pinned")
    press(page, "Edit: a")
    page.get_by_role("textbox").fill("z")
    confirm(page, "Save")
    page.reload()
    expect(page.locator(".messages .text")).to_have_text(["z", "b", "c"])
    after = remote.expand("ana", "a")
    assert (after.pinned, after.expires_at, after.day) == (True, before.expires_at, before.day)


def test_a_fact_whose_answer_was_lost_is_added_once(visit, expect, site):
    page = visit()
    page.route("**/events", lambda route: (route.fetch(), route.abort()), times=1)
    press(page, "Add a fact")
    page.get_by_label("Topic").fill("allergy")
    page.get_by_label("What is true").fill("peanuts")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    confirm(page, "Add")
    assert site.remote().stats().events == 1


def test_a_dropped_file_is_previewed_and_imported(visit, expect, site):
    chat = "01/02/2025, 10:00 - Ana: Hi\n01/02/2025, 10:01 - Rui: Ferry?\n03/04/2025, 10:01 - Ana: ok\n"
    page, remote = visit("data"), site.remote("ana")
    dropped = page.evaluate_handle(
        "text => { const d = new DataTransfer(); d.items.add(new File([text], 'chat.txt')); return d }", chat
    )
    page.dispatch_event(".drop", "drop", {"dataTransfer": dropped})
    expect(page.locator(".problem")).not_to_contain_text("--")
    page.get_by_label("How does this file write its dates?").select_option("dmy")
    expect(page.locator(".stage")).to_contain_text("3 new messages, 1 Feb 2025 to 3 Apr 2025")
    assert remote.stats().events == 0
    press(page, "Import")
    expect(page.locator(".stage")).to_contain_text("Imported 3 messages")
    expect(page.locator(".totals dd").first).to_have_text("3")


def test_everything_is_downloaded_erased_and_brought_back(visit, expect, site, ana, tmp_path):
    site.remote().remember("ben", "Not hers.")
    page, before = visit("data"), list(ana.events("ana"))
    with page.expect_download() as download:
        press(page, "Download")
    download.value.save_as(file := tmp_path / download.value.suggested_filename)
    press(page, "Erase everything")
    page.get_by_role("dialog").get_by_role("button", name="Erase everything").click()
    assert ana.stats().events == 6
    page.get_by_label("to confirm").fill("Erase")
    confirm(page, "Erase everything")
    assert site.remote().namespaces() == ["ben"]

    page.set_input_files("[type=file]", file)
    page.get_by_label("Also bring back").click()
    expect(page.locator(".stage")).to_contain_text("6 new messages")
    press(page, "Import")
    expect(page.locator(".stage")).to_contain_text("Imported 6 messages")
    assert (list(ana.events("ana")), values(ana)) == (before, ["Porto"])


def test_stored_text_stays_text(visit, expect, site):
    claims, metadata = [Claim(AWKWARD, AWKWARD, AWKWARD)], {"project": AWKWARD, "title": AWKWARD}
    everywhere = dict.fromkeys(("source_id", "speaker", "session"), AWKWARD)
    site.remote().remember("ana", AWKWARD, claims=claims, metadata=metadata, **everywhere)
    page = visit()
    expect(page.locator(".now strong")).to_have_text(AWKWARD)
    page.locator(".source a").click()
    press(page, "Pin")
    expect(page.locator(".messages")).to_contain_text("Pinned")
    press(page, "Forget conversation")
    expect(page.locator("dialog")).to_contain_text(AWKWARD)
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Ask").click()
    page.get_by_label("Your question").fill(AWKWARD)
    press(page, "Ask")
    expect(page.locator(".entry .text")).to_have_text(AWKWARD)
    assert (page.locator("main img").count(), page.title()) == (0, "Ask · Memory")
    assert "default-src 'none'" in site.ask("GET", "/").headers["Content-Security-Policy"]


def test_it_works_by_keyboard_alone(visit, expect, ana):
    page = visit()
    page.wait_for_selector(".now")
    for _ in range(12):
        page.keyboard.press("Tab")
        if page.locator(":focus").get_attribute("aria-label") == "Correct: Porto":
            break
    page.keyboard.press("Enter")
    page.wait_for_selector("dialog")
    page.keyboard.type("Braga\n")
    expect(page.get_by_label("Correct: Braga")).to_be_focused()


def test_at_phone_width_in_the_dark_it_fits_and_uses_plain_words(visit, expect, site, ana):
    ana.remember(
        "ana", "w" * 300, claims=[Claim("s" * 90, "p" * 90, "w" * 300)], metadata={"project": "x" * 90}
    )
    page = visit(viewport={"width": 320, "height": 640}, color_scheme="dark")
    for place in PLACES:
        page.goto(f"{site.url}/#{place}")
        page.reload()
        page.wait_for_selector("h1")
        if place == "ask":
            press(page, "Ask")
        expect(page.locator(".loading")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 320, place
        assert not JARGON.search(page.inner_text("body")), place
    expect(page.locator("body")).to_have_css("background-color", "rgb(19, 23, 22)")


def test_a_token_that_reads_is_offered_no_change(visit, expect, site, ana):
    page = visit(allowed={"write": False})
    for place in PLACES:
        page.goto(f"{site.url}/#{place}")
        page.reload()
        page.wait_for_selector("h1")
        expect(page.locator(".loading")).to_have_count(0)
        assert set(page.locator("main button:visible").all_inner_texts()) <= {"Ask", "Search", "Download"}


def test_waiting_failing_and_signing_in_again(visit, expect, site, ana):
    site.remote().remember("ben", "His own words.")
    page, held = visit("ask"), []
    page.route("**/conversations", lambda route: held.append(route))
    with page.expect_request("**/conversations"):
        page.get_by_role("link", name="History").click()
    expect(page.locator(".loading")).to_be_visible()
    held[0].abort()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    page.unroute("**/conversations")
    press(page, "Try again")
    expect(page.locator(".entry")).to_have_count(3)

    site.revoke(page.evaluate("localStorage.getItem('core-ledger token')"))
    page.locator(".entry").first.click()
    expect(page.get_by_role("alert")).to_contain_text("revoked")
    page.get_by_label("Access token").fill(site.token())
    press(page, "Open")
    with page.expect_navigation():
        page.get_by_label("Whose memory").select_option("ben")
    expect(page.get_by_label("Whose memory")).to_have_value("ben")
    page.get_by_role("link", name="History").click()
    expect(page.locator(".entry")).to_contain_text("His own words.")
    press(page, "Sign out")
    confirm(page, "Sign out")
    expect(page.get_by_label("Access token")).to_be_visible()
