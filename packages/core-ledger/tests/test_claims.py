import re
from datetime import UTC, date, datetime, timedelta

import apsw
import pytest

from core_ledger import Claim, ConflictError, DamageError, InvalidInputError, Ledger, NotFoundError


@pytest.fixture
def ledger(tmp_path):
    with Ledger.open(tmp_path / "claims.db") as opened:
        yield opened


def say(ledger, day, *claims, namespace="n", **fields):
    text = " ".join(f"{claim.subject} {claim.predicate} {claim.value}." for claim in claims)
    return ledger.remember(namespace, text, occurred_at=day, claims=claims, **fields)


def home(value, *times, **options):
    return Claim("Ana", "lives_in", value, *times, **{"many": False} | options)


def homes(ledger, **when):
    return [(claim.value, claim.status) for claim in ledger.claims("n", "Ana", "lives_in", **when)]


def test_a_late_arrival_takes_its_place_in_history(ledger):
    porto = say(ledger, "2020-04-18", home("Porto"))
    say(ledger, "2019-01-01", home("Lisbon", confidence=0.5))
    assert homes(ledger) == [("Porto", "current")]
    assert homes(ledger, as_of="2020-02-01") == [("Lisbon", "current")]
    old, new = ledger.claims("n", "Ana", "lives_in", history=True)
    assert (old.status, old.valid_to, old.confidence) == (
        "superseded",
        datetime(2020, 4, 18, tzinfo=UTC),
        0.5,
    )
    assert (new.source_id, new.valid_to) == (porto, None)


def test_a_date_covers_its_day(ledger):
    say(
        ledger, "2020-04-18T09:30:00Z", home("Porto", None, date(2020, 5, 1)), recorded_at="2020-04-19T23:00Z"
    )
    assert homes(ledger, as_of="2020-04-18") == homes(ledger, as_of="2020-05-01T23:59:59") != []
    assert homes(ledger, as_of="2020-04-18T09:00") == homes(ledger, as_of="2020-05-02") == []
    assert homes(ledger, as_of="2020-04-20", known_at="2020-04-19") != []
    assert homes(ledger, as_of="2020-04-20", known_at="2020-04-18") == []


def test_a_claim_that_ends_during_a_day_held_on_that_day(ledger):
    say(ledger, "2020-04-01", home("Porto", None, "2020-04-18T12:00"))
    assert homes(ledger, as_of="2020-04-18") == [("Porto", "current")]


def test_a_value_that_had_already_ended_is_not_current_and_displaces_nothing(ledger):
    say(ledger, "2020-01-01", home("Porto"))
    say(ledger, "2021-01-01", home("Braga", valid_to="2015-12-31"))
    assert homes(ledger, history=True) == [("Braga", "expired"), ("Porto", "current")]
    assert homes(ledger, as_of="2014-01-01") == [("Braga", "current")]


def test_giving_an_end_closes_one_of_many_values(ledger):
    say(ledger, "2020-01-01", home("Porto", many=True), home("Braga", many=True))
    say(ledger, "2021-01-01", home("Braga", valid_to="2020-06-30"))
    assert homes(ledger) == [("Porto", "current")]
    assert len(homes(ledger, as_of="2020-06-30")) == 2


def test_a_retraction_is_a_record_and_restores_what_went_before(ledger):
    say(ledger, "2019-01-01", home("Lisbon"), recorded_at="2019-01-01")
    say(ledger, "2020-01-01", home("Porto"), recorded_at="2020-01-01")
    say(ledger, "2020-02-01", home("porto", retract=True), recorded_at="2020-02-01")
    assert [status for _, status in homes(ledger, history=True)] == ["current", "retracted", "retraction"]
    assert homes(ledger, known_at="2020-01-15") == [("Porto", "current")]


def test_spelling_does_not_split_a_subject_but_signs_do(ledger):
    say(
        ledger,
        "2020-01-01",
        Claim("José", "livesIn", "Porto"),
        Claim("C", "born", 1972),
        Claim("C++", "born", 1985),
    )
    say(ledger, "2020-01-01", Claim("Oslo", "low", "-5", many=False), Claim("Oslo", "low", "5"))
    assert [claim.value for claim in ledger.claims("n", "JOSE", "lives in")] == ["Porto"]
    assert [claim.value for claim in ledger.claims("n", "c++")] == [1985]
    assert [claim.status for claim in ledger.claims("n", "Oslo")] == ["disputed", "disputed"]


def test_addresses_that_differ_in_a_sign_are_two_subjects(ledger):
    say(ledger, "2020-01-01", Claim("j.li@x.com", "plan", "pro"), Claim("j-li@x.com", "plan", "free"))
    assert [(claim.value, claim.status) for claim in ledger.claims("n", "J.Li@x.com")] == [("pro", "current")]


def test_aliases_share_one_history_and_relations_cite_their_evidence(ledger):
    say(ledger, "2019-01-01", home("Lisbon"), Claim("Ana", "alias", "Nita"))
    say(ledger, "2020-01-01", Claim("Nita", "lives_in", "Porto"))
    source_id = say(ledger, "2020-01-02", Claim("Rui", "manager", "Nita"))
    assert homes(ledger) == [("Porto", "current")]
    (ana,) = ledger.entities("n", "nita")
    assert (ana.name, ana.aliases) == ("Ana", ("Nita",))
    assert [(r.subject, r.source_id) for r in ana.relations] == [("Rui", source_id)]
    assert [entity.name for entity in ledger.entities("n")] == ["Ana", "Rui"]
    say(ledger, "2020-02-01", Claim("Ana", "alias", "Nita", retract=True))
    assert homes(ledger) == [("Lisbon", "current")]


def test_a_shared_alias_does_not_merge_its_owners(ledger):
    for name, city in [("Samuel", "Porto"), ("Samantha", "Braga")]:
        say(ledger, "2020-01-01", Claim(name, "alias", "Sam"), Claim(name, "lives_in", city))
    assert [entity.claims[0].status for entity in ledger.entities("n", "Sam")] == ["current", "current"]
    text = ledger.recall("n", "Where does Sam live?").text
    assert "Porto" in text
    assert "Braga" in text


def test_aliases_in_a_circle_name_one_entity(ledger):
    say(ledger, "2020-01-01", Claim("Ana", "alias", "Nita"), Claim("Nita", "alias", "Ana"))
    say(ledger, "2020-01-02", Claim("Nita", "lives_in", "Porto"))
    assert homes(ledger) == [("Porto", "current")]


def test_episodes_break_at_sessions_and_pauses(ledger):
    for source_id, session, time in [
        ("a", "s", "09:00"),
        ("c", "s", "20:00"),
        ("b", "s", "09:05"),
        ("d", "t", "10:00"),
    ]:
        say(ledger, f"2020-01-01T{time}", home("Porto"), source_id=source_id, session=session, speaker="Rui")
    assert [episode.source_ids for episode in ledger.episodes("n")] == [("a", "b"), ("d",), ("c",)]
    (whole,) = ledger.episodes("n", session="s", pause=timedelta(days=1))
    assert (whole.speakers, whole.subjects, whole.end.hour) == (("Rui",), ("Ana",), 20)


def moves(text, *, speaker, occurred_at):
    return [Claim(speaker, "lives_in", m[1], span=m.span()) for m in re.finditer(r"moved to (\w+)", text)]


def test_extracted_claims_are_kept_without_their_extractor(tmp_path):
    with Ledger.open(tmp_path / "x.db", extractor=moves) as ledger:
        ledger.remember("n", "I moved to Porto.", speaker="Ana")
    with Ledger.open(tmp_path / "x.db") as ledger:
        ledger.rebuild()
        assert [(claim.value, claim.span) for claim in ledger.claims("n")] == [("Porto", (2, 16))]


@pytest.mark.parametrize(
    ("claims", "complaint"),
    [
        ([home(" ")], "blank"),
        ([home(["Porto"])], "many=True"),
        ([home(float("nan"))], "finite"),
        ([home(10**5000)], "too large"),
        ([home("cut \ud83d")], "surrogate"),
        ([home("Porto", "soon")], "ISO 8601"),
        ([home("Porto", "2020-02-01", "2020-01-01")], "must come after"),
        ([home("Porto", confidence=80)], "0 to 1"),
        ([home("Porto", "2020-01-01", retract=True)], "no valid time"),
        ([{"subject": "Ana", "predicate": "lives_in"}], "needs a 'value'"),
        ([{"subject": "Ana", "predicate": "lives_in", "object": "Porto"}], "no field 'object'"),
        (["Ana lives in Porto"], "must be a Claim"),
        (home("Porto"), "must be a list"),
    ],
)
def test_a_bad_claim_is_refused_with_its_event(ledger, claims, complaint):
    with pytest.raises(InvalidInputError, match=complaint):
        ledger.remember("n", "text", claims=claims)
    assert ledger.namespaces() == []


def test_claims_are_part_of_an_events_content(ledger):
    for _ in range(2):
        say(ledger, "2020-01-01", home("Porto"), source_id="a")
    with pytest.raises(ConflictError):
        say(ledger, "2020-01-01", home("Porto", confidence=0.5), source_id="a")
    assert len(homes(ledger, history=True)) == 1


def test_everything_survives_a_copy_and_a_rebuild(ledger):
    first = say(ledger, "2019-01-01", home("Lisbon", "2018-05-01", "2019-12-31", 0.9, quote="Lisbon"))
    second = say(ledger, "2020-01-01", home("Porto"), Claim("Ana", "speaks", "Tamil", many=True))
    ledger.reinforce("n", [first, second], weight=2)
    ledger.remember_many("copy", [event.to_mapping() for event in ledger.events("n")])
    assert [ledger.restore_associations("copy", ledger.associations("n")) for _ in range(2)] == [1, 0]
    ledger.rebuild()
    assert ledger.claims("copy", history=True) == ledger.claims("n", history=True) != []
    assert ledger.associations("copy") == [{"source_ids": [first, second], "weight": 2.0}]


def test_forgetting_and_rolling_back_leave_no_claim_behind(ledger, tmp_path):
    kept = say(ledger, "2019-01-01", home("Lisbon"))
    say(ledger, "2019-01-01", home("Faro"), namespace="other")
    mark = ledger.mark("n")
    ledger.reinforce("n", [kept, say(ledger, "2020-01-01", home("Porto"))])
    ledger.rollback("n", mark)
    assert (homes(ledger), ledger.associations("n")) == ([("Lisbon", "current")], [])
    ledger.forget("n", source_id=say(ledger, "2021-01-01", Claim("Zorbax", "quuxifies", "Xyzzyville")))
    ledger.verify()
    assert [claim.value for claim in ledger.claims("other")] == ["Faro"]
    ledger.close()
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir()).lower()
    assert not re.search(rb"zorbax|quuxif|xyzzy", stored)


@pytest.mark.parametrize("table", ["predicates", "mentions", "cues"])
def test_verify_notices_a_damaged_projection_and_rebuild_mends_it(ledger, tmp_path, table):
    say(ledger, "2020-01-01", home("Porto"))
    other = apsw.Connection(str(tmp_path / "claims.db"))
    other.execute(f"DELETE FROM {table}")
    other.close()
    with pytest.raises(DamageError, match=table):
        ledger.verify()
    ledger.rebuild()
    assert homes(ledger) == [("Porto", "current")]


def test_reinforcing_an_unknown_event_stores_nothing(ledger):
    known = [say(ledger, "2020-01-01", home(city)) for city in ("Porto", "Faro")]
    with pytest.raises(NotFoundError, match="missing"):
        ledger.reinforce("n", [*known, "missing"])
    assert ledger.associations("n") == []
