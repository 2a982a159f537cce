import re
from collections import Counter

import pytest

from lane_evidence._wording import load_wording, state, stems

SPLITS = pytest.mark.parametrize("split", ["development", "test"])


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


@pytest.mark.parametrize("part", [templates, vocabulary])
def test_the_splits_share_nothing(part):
    assert not part(load_wording("development")) & part(load_wording("test"))


def test_the_splits_have_one_shape():
    def shape(wording):
        return Counter(
            (spec.kind, spec.about, *map(len, (spec.wordings, spec.far, spec.changes, spec.roles)))
            for spec in wording.predicates.values()
        )

    assert shape(load_wording("development")) == shape(load_wording("test"))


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
