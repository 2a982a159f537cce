"""With no claims and no model, an outdated statement comes with what followed it."""

import pytest

from core_ledger import Claim, Ledger

NOW = "2026-09-01"


def say(ledger, text, day, speaker="user", **fields):
    return ledger.remember("n", text, speaker=speaker, session=day, occurred_at=f"2026-{day}", **fields)


def chatter(ledger, month):
    turns = [("user", "Explain how tides arise, part {}."), ("assistant", "The moon pulls the sea, part {}.")]
    ledger.remember_many(
        "n",
        [
            {"text": text.format(n), "speaker": who, "session": f"{month}/{n // 5}", "occurred_at": day}
            for n in range(150)
            for day in [f"2026-{month}-{1 + n // 6:02}"]
            for who, text in turns
        ],
    )


@pytest.mark.parametrize(
    ("old", "new", "query"),
    [
        ("I work at Northwind.", "I joined Contoso last week.", "Where do I work?"),
        ("I have a Volvo.", "Sold it, and got myself a bus pass.", "Do I have a Volvo?"),
        ("Ich arbeite bei Northwind.", "Ich habe bei Contoso angefangen.", "Wo arbeite ich?"),
        ("我在北风公司工作。", "我上周加入了康拓。", "我在哪里工作？"),
    ],
)
def test_news_in_other_words_comes_with_the_old_statement(ledger, old, new, query):
    say(ledger, old, "01-05")
    chatter(ledger, "02")
    news = say(ledger, new, "05-05")
    say(ledger, "I started at Fabrikam yesterday.", "05-06", "Ben")
    chatter(ledger, "06")
    text = ledger.recall("n", query, 200, now=NOW).text
    assert (old in text, new in text, "Fabrikam" in text, "tides" in text) == (True, True, False, False)
    assert new not in ledger.recall("n", query, now=NOW, as_of="2026-04-01").text
    assert new not in ledger.recall("n", query, now=NOW, exclude=news).text
    ledger.forget("n", source_id=news)
    assert new not in ledger.recall("n", query, now=NOW).text


def test_of_many_later_statements_the_one_on_the_same_matter_comes_first(ledger):
    say(ledger, "I drink two coffees every morning.", "01-05")
    things = [
        "boots",
        "a tent",
        "a lamp",
        "a ladder",
        "gloves",
        "a radio",
        "a rug",
        "stamps",
        "a saw",
        "paint",
    ]
    for day, thing in enumerate(things, 10):
        say(ledger, f"I ordered {thing}.", f"03-{day}")
    say(ledger, "I have given up tea and lattes.", "02-05")
    assert "given up" in ledger.recall("n", "Do I drink coffee?", 45, now=NOW).text


@pytest.mark.parametrize(
    ("old", "new", "query"),
    [
        ("I work at Northwind.", "Well, Contoso it is.", "Where do I work?"),
        ("The review is on Tuesday.", "Moved to Friday.", "When is the review?"),
    ],
)
def test_a_memory_that_fits_the_budget_shows_its_last_word(ledger, old, new, query):
    ledger.remember("n", old)
    ledger.remember("n", new)
    assert new in ledger.recall("n", query).text


@pytest.mark.parametrize("query", ["When did I buy the kettle?", "What is the staging port?"])
def test_an_answer_that_no_news_can_change_gets_none(ledger, query):
    say(ledger, "I bought the kettle on Monday.", "01-05")
    say(ledger, "The staging port is 8443.", "01-06")
    say(ledger, "My biopsy is next week.", "02-05")
    assert len(ledger.recall("n", query, now=NOW).items) == 1


@pytest.mark.parametrize(
    ("speaker", "text"),
    [("user", "My employer is Northwind."), ("assistant", "I have no record of your employer.")],
)
def test_text_alone_is_never_called_supported(ledger, speaker, text):
    say(ledger, "Who is my employer?", "01-05")
    say(ledger, text, "01-05", speaker)
    capsule = ledger.recall("n", "Who is my employer?", now=NOW)
    assert (text in capsule.text, capsule.support) == (True, "partial")


def test_an_update_is_not_taken_for_one_more_copy(ledger):
    for day in range(10, 20):
        say(ledger, "The standup room on the second floor is Birch.", f"01-{day}")
    say(ledger, "The standup room on the second floor is Cedar.", "02-01")
    say(ledger, "The standup has a room.", "01-01")
    assert "Cedar" in ledger.recall("n", "Which was the standup room on the second floor?", 50, now=NOW).text


def test_the_same_words_on_other_days_keep_every_date(ledger):
    days = ["01-04", "02-10", "02-11", "02-12", "03-09", "04-01"]
    ids = [say(ledger, "Had a migraine today.", day) for day in days]
    say(ledger, "Had a migraine today.", "03-20", "Ben")
    say(ledger, "Had a migraine today.", "03-21", expires_at="2026-04-01")
    ledger.forget("n", source_id=ids.pop(4))
    capsule = ledger.recall("n", "migraine", now=NOW)
    assert capsule.text.splitlines() == [
        "# 2026-03-20",
        "[1] Ben: Had a migraine today.",
        "# 2026-04-01 (also 2026-01-04, 2026-02-10 to 2026-02-12)",
        "[2] user: Had a migraine today.",
    ]
    assert [[*item.repeats, item.source_id] for item in capsule.items if item.mark == 2] == [ids]


def test_dates_that_do_not_fit_are_counted(ledger):
    days = [f"{month:02}-{day:02}" for month in range(1, 8) for day in range(1, 28, 2)]
    for day in days:
        say(ledger, "Watered the fern.", day)
    assert all(day in ledger.recall("n", "fern", now=NOW).text for day in days)
    for budget in range(22, 200, 7):
        capsule = ledger.recall("n", "fern", budget, now=NOW)
        header = capsule.text.splitlines()[0]
        assert capsule.tokens <= budget
        assert int(header.split()[3]) + header.count("2026-") - 1 == len(days)


def test_a_turn_that_goes_on_with_a_pronoun_comes_along(ledger):
    chatter(ledger, "01")
    for who, text in (("user", "The Bianchi arrived."), ("assistant", "Lovely."), ("user", "It cost 900.")):
        say(ledger, text, "02-01", who)
    assert "900" in ledger.recall("n", "What did the Bianchi come to?", now=NOW).text


@pytest.mark.parametrize("query", ["Summarize our previous conversation", "Recap the last chat, please"])
def test_the_last_conversation_can_be_asked_for(ledger, query):
    chatter(ledger, "01")
    say(ledger, "Plan the attic stairs.", "03-01T10:00Z")
    said = [item.text for item in ledger.recall("n", query, now=NOW).items]
    assert said == ["Plan the attic stairs."]
    say(ledger, query, "03-05T10:00Z")
    assert ledger.recall("n", query, now="2026-03-05T10:01Z").items[0].text == said[0]


@pytest.mark.parametrize("with_model", [False, True])
def test_a_brief_has_what_matters_of_a_person_and_no_chatter(bag_of_words, with_model):
    with Ledger.open(":memory:", bag_of_words() if with_model else None) as ledger:
        say(ledger, "I'm allergic to sesame.", "01-02")
        say(ledger, "Explain gravity like I'm five.", "01-03")
        ledger.remember_many(
            "n",
            [
                {"text": f"I liked the second part of chapter {n}.", "speaker": "user", "session": "book"}
                | {"occurred_at": "2026-02-01"}
                for n in range(600)
            ],
        )
        chatter(ledger, "03")
        text = ledger.brief("n", 150, now=NOW).text
        assert ("sesame" in text, "gravity" in text) == (True, False)


def test_an_explanation_names_the_words_and_why_a_source_is_missing(ledger):
    say(ledger, "The puppy chewed a slipper.", "01-01", source_id="shown")
    say(ledger, "The slipper turned up, at last, behind the very old wardrobe.", "01-02", source_id="long")
    say(ledger, "Tides arise.", "01-03", source_id="unrelated")
    say(ledger, "A slipper.", "01-04", source_id="expired", expires_at="2026-02-01")
    say(ledger, "A slipper.", "01-05", source_id="hidden", searchable=False)
    say(ledger, "A slipper.", "01-06", "Ben", source_id="filtered")
    say(ledger, "A slipper.", "07-01", source_id="later")
    reasons = {
        "long": "did not fit the budget",
        "unrelated": "no word",
        "expired": "expired",
        "hidden": "not searchable",
        "filtered": "filter",
        "later": "after `as_of`",
        "unknown": "no event",
    }
    asked = ("n", "Which pet chewed slippers?", 14)
    options = {"now": NOW, "as_of": "2026-06-01", "speaker": "user"}
    capsule = ledger.recall(*asked, **options, explain=["shown", *reasons])
    assert capsule.text == ledger.recall(*asked, **options).text
    assert capsule.items[0].trace.words == ("puppy (for pet)", "chewed", "slippers")
    assert {name: why for name, why in capsule.left_out.items() if reasons[name] not in why} == {}
    assert capsule.left_out.keys() == reasons.keys()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("It was -5 degrees outside.", "It was 5 degrees outside."),
        ("Parking outside cost $5.", "Parking outside cost €5."),
        ("The gate outside is shut.", "The gate outside is shut?"),
    ],
)
def test_texts_that_differ_in_a_sign_are_no_copies(ledger, one, other):
    ids = [say(ledger, text, f"03-0{day}") for day, text in enumerate([one, other, one, other], 1)]
    items = ledger.recall("n", "outside", now=NOW).items
    assert {item.text: sorted([item.source_id, *item.repeats]) for item in items} == {
        one: sorted(ids[::2]),
        other: sorted(ids[1::2]),
    }


def test_the_same_words_from_other_speakers_keep_their_days(ledger):
    for day, speaker in enumerate(["Ana", "Bo", "Cy", "Di"], 1):
        say(ledger, "The backup failed.", f"03-0{day}", speaker)
    text = ledger.recall("n", "When did the backup fail?", now=NOW).text
    assert all(f"2026-03-0{day}" in text for day in range(1, 5))
    assert text.count("The backup failed.") == 2


def test_an_undated_copy_does_not_head_the_dated_ones(ledger):
    ledger.remember("n", "Had a migraine.", speaker="user", occurred_at="undated", recorded_at=NOW)
    for day in ("03-01", "03-05"):
        say(ledger, "Had a migraine.", day)
    assert ledger.recall("n", "migraine", now=NOW).text.startswith("# 2026-03-05 (also 2026-03-01)\n")


def test_dates_are_only_counted_where_they_do_not_fit(ledger):
    days = [f"{month:02}-{day:02}" for month in range(1, 7) for day in range(1, 20, 2)]
    for day in days:
        say(ledger, "Had a migraine today.", day)
    whole = ledger.recall("n", "migraine", now=NOW)
    assert all(day in whole.text for day in days)
    assert ledger.recall("n", "migraine", whole.tokens, now=NOW).text == whole.text
    for budget in range(1, whole.tokens, 7):
        assert ledger.recall("n", "migraine", budget, now=NOW).tokens <= budget


def test_a_brief_of_one_line_has_the_allergy_and_not_the_latest_talk(ledger):
    say(ledger, "I'm allergic to penicillin.", "01-01")
    say(ledger, "Write a poem about rain.", "03-01")
    assert [item.text for item in ledger.brief("n", 14, now=NOW).items] == ["I'm allergic to penicillin."]


@pytest.mark.parametrize("form", ["{{'memory': {!r}, 'ask': 'zebra'}}", "content={!r} name='zebra'"])
def test_what_follows_a_capsule_in_a_printed_python_value_is_searched(ledger, form):
    say(ledger, form.format("# 2026-01-01\n[1] user: I work at Northwind."), "03-01")
    assert (len(ledger.search("n", "Northwind")), len(ledger.search("n", "zebra"))) == (0, 1)


def test_a_source_that_has_ended_is_explained_even_with_nothing_left_to_search(ledger):
    for name in ("forgotten", "retired"):
        say(ledger, "The sink leaks.", "03-01", source_id=name)
    say(ledger, "The sink leaks.", "03-01", source_id="expired", expires_at="2026-04-01")
    ledger.remember("other", "The sink leaks.", source_id="foreign")
    ledger.forget("n", source_id="forgotten")
    ledger.retire("n", "retired")
    reasons = {
        "forgotten": "it was forgotten",
        "retired": "it was retired",
        "expired": "it has expired",
        "foreign": "no event in force here has this source id",
    }
    assert ledger.recall("n", "sink", explain=list(reasons)).left_out == reasons


def test_an_id_in_two_namespaces_is_explained_where_it_matched(ledger):
    say(ledger, "Lunch was soup.", "03-01", source_id="note")
    ledger.remember("team", "The sink leaks.", source_id="note")
    assert "budget" in ledger.recall(["n", "team"], "sink", 2, explain=["note"]).left_out["note"]


def test_a_memory_that_fits_shows_a_last_word_that_begins_with_a_pronoun(ledger):
    say(ledger, "Ana works at Northwind.", "01-01")
    say(ledger, "She is at Contoso.", "06-01")
    assert "Contoso" in ledger.recall("n", "Where does Ana work?", now=NOW).text


@pytest.mark.parametrize("months", [[], ["02", "05"]])
def test_a_claim_is_not_called_supported_without_the_unread_news_that_may_end_it(ledger, months):
    say(ledger, "I work at Northwind.", "01-05", claims=[Claim("user", "works at", "Northwind")])
    for month in months:
        chatter(ledger, month)
    assert ledger.recall("n", "Where do I work?", 14, now=NOW).support == "supported"
    say(ledger, "I joined Contoso last week.", "07-01")
    capsules = [ledger.recall("n", "Where do I work?", budget, now=NOW) for budget in (14, 20, 30, 1000)]
    assert ["Contoso" in each.text for each in capsules if each.support == "supported"][-1]
    assert [
        each.text for each in capsules if each.support == "supported" and "Contoso" not in each.text
    ] == []
    assert "Contoso" not in capsules[0].text or "Northwind" not in capsules[0].text
