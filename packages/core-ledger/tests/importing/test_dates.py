import pytest


def dated(load, *times, **options):
    return load.lines("a.jsonl", [{"text": f"m{n}", "time": time} for n, time in enumerate(times)], **options)


@pytest.mark.parametrize(
    "written",
    [
        "2024-03-14T09:30:00Z",
        "2024-03-14 09:30",
        "2024-03-14T15:00:00+0530",
        "2024-03-14 09:30:00 UTC",
        "2024/3/14 9:30",
        "2024年3月14日 09:30",
        "20240314093000",
        "14/03/2024 09:30",
        "14/03/2024 09.30",
        "3/14/24, 9:30\u202fAM",
        "14.03.2024 10:30 CET",
        "14 Mar 2024 09:30",
        "14-Mar-24 09:30",
        "March 14th, 2024 at 5:30 am EDT",
        "Thu, 14 Mar 2024 09:30:00 GMT",
        "Thu Mar 14 2024 10:30:00 GMT+0100 (Central European Standard Time)",
        "２０２４-０３-１４ ０９:３０",
        1710408600,
        "1710408600.000",
        1710408600000,
        1710408600000000,
        "45365.395833333",
        "45365,395833333",
    ],
)
def test_one_instant_in_many_spellings(load, written):
    dated(load, written)
    assert load.times == ["2024-03-14T09:30:00"]


@pytest.mark.parametrize(
    "written",
    [
        "09:30",
        "March 14",
        "March 2024",
        "yesterday",
        7,
        2024,
        "31/02/2024",
        "2024-03-14 09:30 CST",
        True,
        1e400,
    ],
)
def test_a_time_is_never_made_up(load, written):
    summary = load("a.jsonl", f'{{"text": "a", "time": "{written}"}}')
    assert (summary.stored, summary.refused) == (0, 1)


@pytest.mark.parametrize(("last", "first"), [("13/02/2024", "2024-02-01"), ("02/13/2024", "2024-01-02")])
def test_a_later_date_settles_the_order_of_day_and_month(load, last, first):
    dated(load, "01/02/2024", last)
    assert load.times == [f"{first}T00:00:00", "2024-02-13T00:00:00"]


@pytest.mark.parametrize("times", [["01/02/2024", "03/04/2024"], ["01/02/2024", "13/02/2024", "02/13/2024"]])
def test_an_open_order_is_refused_with_the_remedy(load, times):
    summary = dated(load, *times)
    (refusal,) = summary.refusals
    assert (summary.stored, refusal.place) == (0, "line 1")
    assert "'01/02/2024'" in refusal.reason
    assert "--date-order" in refusal.reason
    dated(load, *times, date_order="dmy")
    assert load.times[0] == "2024-02-01T00:00:00"


def test_the_time_zone_applies_only_where_none_is_given(load):
    dated(load, "2024-01-01 12:00", "2024-07-01 12:00", "2024-07-01T12:00Z", timezone="America/New_York")
    assert load.times == ["2024-01-01T17:00:00", "2024-07-01T16:00:00", "2024-07-01T12:00:00"]
