import pytest

from core_ledger import EmbedderError, InvalidInputError, Ledger
from core_ledger.pipeline import Fusion, Pipeline, PlainPacking, RankFusion

OPTIONAL = [name for name in Pipeline.default().names if name not in ("lexical", "fusion", "packing")]


@pytest.mark.parametrize("name", OPTIONAL)
def test_any_optional_stage_can_be_switched_off(ledger, small_talk, name):
    ledger.remember_many("n", small_talk)
    capsule = ledger.recall("n", "Did Ana oil the kettle in 2025?", pipeline=Pipeline.default().without(name))
    assert "kettle" in capsule.items[0].text
    assert all(name not in item.trace.channels for item in capsule.items)


def test_a_stage_of_ones_own_runs_and_is_traced(ledger):
    class PreferShouting:
        name = "shouting"

        def __call__(self, state):
            for candidate in state.candidates:
                candidate.adjust(self.name, 50 * state.view.text(candidate.row).isupper())

    ledger.remember_many("n", [{"text": "A KETTLE, SOMEWHERE"}, {"text": "kettle"}])
    ledger.pipeline = ledger.pipeline.insert_after("fusion", PreferShouting())
    assert ledger.recall("n", "kettle").items[0].trace.channels[0] == "shouting"


def test_rank_fusion_and_plain_packing_make_an_ordinary_context(ledger):
    ledger.remember("n", "The kettle boiled.", speaker="Ana", session="a")
    ledger.remember("n", "The copper kettle boiled.", speaker="Ben", session="b")
    plain = Pipeline.default().replace("fusion", RankFusion()).replace("packing", PlainPacking())
    capsule = ledger.recall("n", "copper kettle", pipeline=plain)
    assert capsule.text == "Ben: The copper kettle boiled.\nAna: The kettle boiled."
    assert ledger.recall("n", "copper kettle", 9, pipeline=plain).text == "Ben: The copper kettle boiled."


def test_an_unknown_or_repeated_stage_name_is_refused():
    with pytest.raises(InvalidInputError, match=r"no stage named 'lexicon'.*lexical"):
        Pipeline.default().without("lexicon")
    with pytest.raises(InvalidInputError, match="must differ"):
        Pipeline.default().insert_before("packing", Fusion())


class Reranker:
    def __init__(self, score):
        self.shown, self._score = [], score

    def score(self, query, texts):
        self.shown.append(len(texts))
        return [self._score(text) for text in texts]


def test_a_reranker_sees_a_fixed_number_of_passages_and_moves_them():
    reranker = Reranker(lambda text: "kettle 85" in text)
    with Ledger.open(":memory:", reranker=reranker) as ledger:
        ledger.remember_many("n", [{"text": f"kettle {number}"} for number in range(100)])
        assert ledger.recall("n", "kettle", 4000).items[0].text == "kettle 85"
    assert reranker.shown == [30]


def test_a_reranker_that_gives_nan_is_an_error():
    with Ledger.open(":memory:", reranker=Reranker(lambda text: float("nan"))) as ledger:
        ledger.remember_many("n", [{"text": "kettle one"}, {"text": "kettle two"}])
        with pytest.raises(EmbedderError, match="finite"):
            ledger.recall("n", "kettle")
