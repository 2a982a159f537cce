import re
from collections import Counter
from importlib import resources
from itertools import combinations
from typing import get_args

import pytest

from lane_evidence._generator import generate
from lane_evidence._wording import DEVELOPMENT_SPLITS, Split, load_wording, state, stems

SPLITS = pytest.mark.parametrize("split", get_args(Split))


def templates(wording):
    found = {*wording.openers, *wording.closers, *wording.replies, *wording.chatter, *wording.unseen}
    found.update(template for group in wording.times.values() for template in group)
    for spec in wording.predicates.values():
        found.update(spec.statements, spec.questions, spec.far, spec.roles, spec.changes, spec.past_questions)
        found.update((spec.aside, spec.past, spec.anchor, spec.during))
    return found - {""}


def vocabulary(wording):
    values = (value for pool in wording.pools.values() for value in pool)
    return {*wording.first_names, *wording.last_names, *wording.strangers, *wording.predicates, *values}


def test_every_file_is_a_split_and_all_but_one_are_for_development():
    files = {file.name for file in resources.files("lane_evidence").joinpath("splits").iterdir()}
    assert files == {f"{split}.toml" for split in get_args(Split)}
    assert set(get_args(Split)) - set(DEVELOPMENT_SPLITS) == {"test"}


@pytest.mark.parametrize("part", [templates, vocabulary])
@pytest.mark.parametrize(("one", "other"), list(combinations(get_args(Split), 2)))
def test_the_splits_share_nothing(part, one, other):
    # Apart from the assertion, so that a failure prints nothing else of the test split.
    shared = part(load_wording(one)) & part(load_wording(other))
    assert not shared


@SPLITS
def test_the_splits_have_one_shape(split):
    def shape(wording):
        return Counter(
            (spec.kind, spec.about, *map(len, (spec.wordings, spec.changes, spec.roles)))
            for spec in wording.predicates.values()
        )

    own, first = load_wording(split), load_wording("development")
    shapes = shape(own), shape(first)
    assert shapes[0] == shapes[1]
    assert sorted(own.times) == sorted(first.times)


@SPLITS
def test_later_wordings_have_more_far_and_unseen_questions(split):
    wording = load_wording(split)
    far, unseen = {len(set(spec.far)) for spec in wording.predicates.values()}, len(set(wording.unseen))
    assert (far, unseen) == (({1}, 16) if split in ("development", "test") else ({2}, 40))


@SPLITS
def test_direct_questions_share_a_word_with_their_statement_and_far_ones_with_none(split):
    for spec in load_wording(split).predicates.values():
        for statement, question in spec.wordings:
            assert stems(statement) & stems(question), question
            assert set(spec.far) <= set(spec.paraphrases(statement)), statement


@SPLITS
def test_each_statement_is_one_sentence_in_either_person(split):
    for spec in load_wording(split).predicates.values():
        for template in (*spec.statements, *spec.changes, spec.aside):
            for first_person in (True, False):
                assert re.fullmatch(
                    r"[A-Z][\w ,']+\.", state(template, "Al Bo", "x", first_person=first_person)
                )


@SPLITS
def test_no_name_or_value_is_listed_twice(split):
    wording = load_wording(split)
    strangers = [part for name in wording.strangers for part in name.split()]
    for group in ([*wording.first_names, *wording.last_names, *strangers], *wording.pools.values()):
        assert len(set(group)) == len(group)


@SPLITS
def test_every_slot_is_filled_in_a_stream(split):
    stream = generate(split, seed=0, number=0, events=2000, questions=40)
    texts = [event.text for _, event in stream.events()]
    texts += [question.text for batch in stream.rounds for question in batch.questions]
    assert not [text for text in texts if re.search(r"[][{}|]|\bNone\b", text)]
