import pytest

from core_ledger import EmbedderError, InvalidInputError, Ledger
from core_ledger._ranking.ranker import fitted_ranker
from core_ledger.pipeline import (
    Fusion,
    Lexical,
    Names,
    Neighbours,
    Pipeline,
    PlainPacking,
    RankFusion,
    Validity,
)

OPTIONAL = [name for name in Pipeline.default().names if name not in ("lexical", "fusion", "packing")]


@pytest.mark.parametrize("name", OPTIONAL)
def test_any_optional_stage_can_be_switched_off(ledger, small_talk, name):
    ledger.remember_many("n", small_talk)
    capsule = ledger.recall("n", "Did Ana oil the kettle in 2025?", pipeline=Pipeline.default().without(name))
    assert "kettle" in capsule.items[0].text
    assert all(name not in item.trace.channels for item in capsule.items)


@pytest.mark.parametrize(
    ("build", "complaint"),
    [
        (lambda p: p.without("fusion"), "'facts' needs 'candidates'"),
        (lambda p: p.without("packing"), "no stage gives 'text'"),
        (lambda p: p.without("lexical", "dense", "word-match"), "'neighbours' needs 'matches'"),
        (lambda p: p.without("neighbours").insert_before("lexical", Neighbours()), "after 'lexical'"),
        (lambda p: p.without("names").insert_after("fusion", Names()), "'fusion' reads 'scores'"),
        (lambda p: p.without("validity").insert_after("packing", Validity()), "after 'validity'"),
    ],
)
def test_a_pipeline_that_lacks_something_is_refused_by_name(build, complaint):
    with pytest.raises(InvalidInputError, match=complaint):
        build(Pipeline.default())


def test_a_stages_name_changes_only_the_trace(ledger, small_talk):
    ledger.remember_many("n", small_talk)
    renamed = Pipeline.default().replace("lexical", Lexical(name="bm25"))
    usual, other = (ledger.recall("n", "Who oiled the kettle?", 100, pipeline=p) for p in (None, renamed))
    assert usual.text == other.text
    assert "bm25" in other.items[0].trace.channels


@pytest.mark.parametrize("with_model", [False, True])
def test_the_ranker_knows_every_signal_and_no_other(small_talk, word_by_word, with_model):
    seen = set()

    def spy(signals):
        seen.update(signals)
        return 0 * signals["fusion.rank"]

    with Ledger.open(":memory:", word_by_word() if with_model else None) as ledger:
        ledger.remember_many("n", small_talk)
        watched = Pipeline.default().replace("fusion", Fusion(spy))
        ledger.recall("n", "When did Ana oil how many kettles in March 2025, and where?", pipeline=watched)
        ledger.recall("n", "Where is the kettle now?", pipeline=watched)
    assert seen == fitted_ranker(with_model).features.keys()


def test_a_signal_given_before_fusion_brings_its_row(ledger):
    class First:
        name = "first"

        def __call__(self, state):
            state.add_row_signal(self.name, {0: 30.0})

    ledger.remember_many("n", [{"text": "Unrelated."}, {"text": "A kettle."}])
    capsule = ledger.recall("n", "kettle", pipeline=Pipeline.default().insert_before("fusion", First()))
    assert (capsule.items[0].text, capsule.items[0].trace.channels[0]) == ("Unrelated.", "first")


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
