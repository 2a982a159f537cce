"""Scores a reader's reply by each benchmark's own rules."""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import fmean

from core_lanes import UsageError
from lane_conversations._model import Format, Question
from lane_conversations._scoring import normalise

_ABSTENTIONS = ("no information available", "not mentioned")


@functools.cache
def stemmer() -> Callable[[str], str]:
    """NLTK's own, as LoCoMo uses: its Porter stemmer departs from the published one."""
    try:
        from nltk.stem.porter import PorterStemmer
    except ImportError as error:
        raise UsageError(
            "scoring answers to LoCoMo needs nltk; install the extra, from a checkout: "
            "pip install './packages/lane-conversations[reader]'"
        ) from error
    stem: Callable[[str], str] = PorterStemmer().stem
    return stem


def answer_scores(data_format: Format, question: Question, reply: str) -> dict[str, float]:
    """`exact_match` and `f1`; on MemoryAgentBench also `substring_match`, its official score."""
    if question.unanswerable:
        abstained = float(any(phrase in reply.lower() for phrase in _ABSTENTIONS))
        return {"exact_match": abstained, "f1": abstained}
    if data_format == "locomo":
        each = [_locomo(question.kind, answer, reply) for answer in question.answers]
    else:
        each = [_squad(data_format, normalise(answer), normalise(reply)) for answer in question.answers]
    return {name: max(scores[name] for scores in each) for name in each[0]}


def _squad(data_format: Format, gold: str, reply: str) -> dict[str, float]:
    scores = {"exact_match": float(gold == reply), "f1": _f1(gold.split(), reply.split())}
    if data_format == "memoryagentbench":
        scores["substring_match"] = float(gold in reply)
    return scores


def _locomo(kind: str, gold: str, reply: str) -> dict[str, float]:
    if kind == "open-domain":
        gold = gold.partition(";")[0]
    golds, replies = (gold.split(","), reply.split(",")) if kind == "multi-hop" else ([gold], [reply])
    f1 = fmean(max(_f1(_stems(part), _stems(guess)) for guess in replies) for part in golds)
    return {"exact_match": float(set(_words(gold)) == set(_words(reply))), "f1": f1}


def _words(text: str) -> list[str]:
    return [word for word in normalise(text).split() if word != "and"]


def _stems(text: str) -> list[str]:
    return list(map(stemmer(), _words(text)))


def _f1(gold: Sequence[str], reply: Sequence[str]) -> float:
    shared = (Counter(gold) & Counter(reply)).total()
    return 2 * shared / (len(gold) + len(reply)) if shared else 0.0
