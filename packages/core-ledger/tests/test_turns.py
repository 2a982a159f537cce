from itertools import groupby

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from core_ledger._index.turns import Turns

MESSAGES = st.lists(
    st.tuples(st.sampled_from([0, 1, 1, 1, 1, 2]), st.sampled_from([9] * 9 + [500])), max_size=40
)


def turns_by_rule(messages):
    found = []
    for voice, run in groupby(range(len(messages)), lambda row: messages[row][0] * (messages[row][1] == 9)):
        rows = list(run)
        found += [rows] if voice and len(rows) <= 8 else [[row] for row in rows]
    return found


@given(MESSAGES)
@settings(derandomize=True, max_examples=200)
def test_a_turn_is_up_to_eight_short_messages_of_one_named_speaker(messages):
    count = len(messages)
    speakers, lengths = np.array(messages, np.intp).reshape(-1, 2).T
    previous = np.array([*range(-1, count - 1), -1])
    following = np.array([row + 1 if row + 1 < count else -1 for row in range(count + 1)])
    turns, expected = Turns(previous, following, speakers, lengths), turns_by_rule(messages)
    heads, best = [-1, *(rows[0] for rows in expected), -1], turns.best(np.arange(count + 1.0))
    for number, rows in enumerate(expected):
        for row in rows:
            assert [turns.previous[row], turns.first[row], turns.following[row]] == heads[number : number + 3]
        assert (turns.rows(np.array(rows[:1])).tolist(), best[rows[0]]) == (rows, rows[-1])
    assert turns.first[-1] == turns.previous[-1] == turns.following[-1] == -1


def test_a_reply_sent_as_a_burst_is_found_to_its_end(ledger, chat, small_talk):
    reply = ["Ana: haha", "Ana: ok so", "Ana: promise not to laugh", "Ana: seriously", "Ana: the tuba"]
    aside = ["Ana: gate is stuck", "Ben: again", "Ana: yep"]
    ledger.remember_many(
        "n", [*small_talk, *chat("s", "2025-03-01", *aside, "Ben: which instrument?", *reply)]
    )
    items = {item.text: item.trace for item in ledger.recall("n", "Ana's instrument", 60).items}
    assert items["the tuba"].parts["neighbours.answers"] == items["haha"].parts["neighbours.answers"] > 0
