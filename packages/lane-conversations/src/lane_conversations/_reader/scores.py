"""Scores a reader's reply by each benchmark's own rules."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import fmean

from core_lanes import UsageError
from lane_conversations._model import Format, Question
from lane_conversations._scoring import normalise
from lane_conversations._tasks import task_of

_ABSTENTIONS = ("no information available", "not mentioned")
_ABSTAINING = re.compile(r"\bno (?:\w+ )?information(?: is)?(?: available)?|\bnot mentioned")
_NO_PARTIAL_CREDIT = frozenset({"yes", "no", "noanswer"})
_ANSWER_LINE = re.compile(r"answer:(?:[^\S\n]*answer:)?(.*)", re.IGNORECASE)


def missing_extra(need: str) -> UsageError:
    return UsageError(
        f"{need}; install the extra, from a checkout: pip install './packages/lane-conversations[reader]'"
    )


@functools.cache
def stemmer() -> Callable[[str], str]:
    """NLTK's own, as LoCoMo uses: its Porter stemmer departs from the published one."""
    try:
        from nltk.stem.porter import PorterStemmer
    except ImportError as error:
        raise missing_extra("scoring answers to LoCoMo needs nltk") from error
    stem: Callable[[str], str] = PorterStemmer().stem
    return stem


def answer_scores(data_format: Format, question: Question, reply: str) -> dict[str, float]:
    """`exact_match` and `f1`, and on MemoryAgentBench `substring_match`: the best over the answers."""
    if question.unanswerable:
        abstained = float(any(phrase in reply.lower() for phrase in _ABSTENTIONS))
        extra = ["substring_match"] if data_format == "memoryagentbench" else []
        return dict.fromkeys(["exact_match", "f1", *extra], abstained)
    if data_format == "locomo":
        each = [_locomo(question.kind, answer, reply) for answer in question.answers]
    elif data_format == "memoryagentbench":
        line = found[1] if (found := _ANSWER_LINE.search(reply)) else reply.partition("\n")[0]
        readings = [line] if task_of(data_format, question).answer_line_only else [line, reply]
        each = [_memoryagentbench(answer, reading) for answer in question.answers for reading in readings]
    else:
        each = [_squad(normalise(answer), normalise(reply)) for answer in question.answers]
    return {name: max(scores[name] for scores in each) for name in each[0]}


def _squad(gold: str, reply: str) -> dict[str, float]:
    return {"exact_match": float(gold == reply), "f1": _f1(gold.split(), reply.split())}


def _memoryagentbench(gold: str, reply: str) -> dict[str, float]:
    gold, reply = normalise(gold), normalise(reply)
    scores = {**_squad(gold, reply), "substring_match": float(_stands_in(gold, reply))}
    if gold != reply and {gold, reply} & _NO_PARTIAL_CREDIT:
        scores["f1"] = 0.0
    return scores


def _stands_in(gold: str, reply: str) -> bool:
    """A substring, as the benchmark has it; but "no" is neither in an abstention nor in "unknown"."""
    if not _ABSTAINING.search(gold):
        reply = _ABSTAINING.sub("|", reply)
    return gold in (reply.split() if gold in _NO_PARTIAL_CREDIT else reply)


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
