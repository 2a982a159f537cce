import pytest

from core_lanes.coverage import Sources
from core_lanes.protocols.memory import Event
from lane_conversations._attribution import Attribution

GOLD = Event("2", "I moved to Porto last spring.", "Ana", occurred_at="2026-04-18T09:30:00+00:00")
OTHER = Event("1", "Tell me, Ana, since 3 May 2025?", "Rui", occurred_at="2026-04-01T09:00:00+00:00")


@pytest.mark.parametrize(
    ("layout", "speaker", "date"),
    [
        ("2026-04-18 Ana: {gold}", True, True),
        ("## 18 April 2026\nRui: {other}\nAna: {gold}", True, True),
        ("[Apr 18th, 2026] ANA\n\n  {gold}", True, True),
        ("Rui: {other}\n- {gold} (Ana, 04/18/2026)", True, True),
        ('[{{"who": "Rui", "text": "{other}"}}, {{"who": "Ana", "text": "{gold}"}}]', True, False),
        ("2026-04-18\nRui: {other} [which was then 2025-05-03]\nAna: {gold}", True, True),
        ("2026-04-18\nAna: Hello.\n2026-04-01\nRui: {gold}", False, False),
        ("2026-04-18\n2026-04-01 Rui: {gold}", False, False),
        ("{other}\n{gold}", False, False),
    ],
)
def test_a_turn_is_under_the_labels_that_a_reader_would_give_it(layout, speaker, date):
    sources = Sources({event.source_id: event.text for event in (OTHER, GOLD)})
    attribution = Attribution([OTHER, GOLD], sources)
    place = sources.place(layout.format(gold=GOLD.text, other=OTHER.text), "2")
    assert (attribution.under_speaker(GOLD, place), attribution.under_date(GOLD, place)) == (speaker, date)
