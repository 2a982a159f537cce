import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from core_runtime import _field
from core_vault import versor_condition

TEXT = st.text(st.characters(codec="utf-8"), min_size=1)


@settings(derandomize=True, deadline=None, max_examples=50, database=None)
@given(TEXT, st.lists(TEXT, min_size=1, max_size=10), st.integers(1, 50))
def test_the_field_stays_closed_and_near_its_anchor(namespace, texts, repeats):
    anchor, drift = _field.anchor_for(namespace), _field.AT_REST
    for text in texts:
        for _ in range(repeats):
            drift = _field.drift_after(drift, text)
        field = _field.field_at(anchor, drift)
        assert versor_condition(field) < 1e-14
        assert np.linalg.norm(field - anchor) < 1


def test_the_bits_of_the_field_never_change():
    drift = _field.drift_after(_field.drift_after(_field.AT_REST, "Ana moved to Porto."), "東京 is far.")
    assert _field.field_hash(_field.field_at(_field.anchor_for("default"), drift))[:16] == "e817a8d0c88dfabb"


def test_each_turn_is_recalled_by_its_own_field(runtime, advance):
    fields = []
    for _ in range(7):
        advance(runtime, 1)
        fields.append(runtime.field)
    assert [runtime.recall_by_field(field, 1) for field in fields] == [[turn] for turn in range(1, 8)]
    assert [turn.like_turns[0] for turn in advance(runtime, 7)[3:]] == [4, 5, 6, 7]
