from zoneinfo import ZoneInfo

import pytest

from core_ledger import InvalidInputError


@pytest.mark.parametrize(
    ("zone", "offset", "hour"), [("America/Los_Angeles", "-07:00", 21), ("Asia/Tokyo", "+09:00", 7)]
)
@pytest.mark.parametrize("told_by", ["now", "name", "tzinfo"])
def test_yesterday_is_the_askers(ledger, zone, offset, hour, told_by):
    for day, dish in ((8, "soup"), (9, "curry"), (10, "pasta")):
        ledger.remember(
            "n", f"I cooked {dish}.", speaker="user", occurred_at=f"2025-07-{day:02}T{hour:02}:00{offset}"
        )
    asked = {"now": f"2025-07-10T{hour + 1:02}:00{offset}"}
    if told_by != "now":
        utc = ledger.recall("n", "soup", **asked).now
        asked = {"now": utc, "timezone": zone if told_by == "name" else ZoneInfo(zone)}
    assert (
        ledger.recall("n", "What did I cook yesterday?", 12, **asked).text
        == "# 2025-07-09\n[1] user: I cooked curry."
    )


def test_an_event_is_headed_with_its_own_day(ledger):
    ledger.remember("n", "My interview is tomorrow.", occurred_at="2026-03-02T19:30-08:00")
    capsule = ledger.recall("n", "interview", timezone="Asia/Tokyo")
    assert capsule.text.startswith("# 2026-03-02\n")
    assert capsule.items[0].occurred_at.isoformat() == "2026-03-02T19:30:00-08:00"


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_a_date_with_no_time_is_that_day_in_any_zone(ledger, zone):
    ledger.remember_many("n", [{"text": f"x{day}", "occurred_at": f"2026-03-0{day}"} for day in (3, 4, 5)])
    assert (
        ledger.recall("n", "What happened yesterday?", now="2026-03-05", timezone=zone).text
        == "# 2026-03-04\n[1] x4"
    )


def test_undated_text_is_not_said_today(ledger):
    ledger.remember("n", "A kettle.", occurred_at="undated")
    assert ledger.recall("n", "kettle").text == "# undated\n[1] A kettle."
    assert not ledger.recall("n", "What happened today?").items


def test_an_unknown_zone_is_named(ledger):
    with pytest.raises(InvalidInputError, match="Atlantis"):
        ledger.recall("n", "kettle", timezone="Atlantis")
