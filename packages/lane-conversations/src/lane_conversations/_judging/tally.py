"""The evidence, gathered by data set and system."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from core_lanes import CaseResult
from core_lanes.stats import Clusters, Estimate, cluster, paired_difference, ratio
from lane_conversations._model import Format
from lane_conversations._official import Ranking, deepest_k, official_scores
from lane_conversations._settings import CONTROLS, FULL_HISTORY, ORACLE
from lane_conversations._tasks import Task, task_named

Row = Mapping[str, Any]
"""One context: its `tokens`, and any `gold`, as (found, total) for each turn, `stale` or `answer`.

At the headline budget it also has `speaker` and `date`, which are like `gold`, or else `cited` and `stated`.
"""

Basis = Literal["verbatim", "cited", "uncited", "undeclared"]

RECALL, WHOLE_TURNS, ANSWER = "evidence_recall", "whole_turn_recall", "answer_in_context_diagnostic"

WITH_SPEAKER, WITH_DATE, STATED = "recall_with_speaker", "recall_with_date", "answer_in_context"

STALE = "stale_without_successor"


def _share_found(gold: Sequence[Sequence[int]]) -> float:
    return math.fsum(found / total for found, total in gold) / len(gold)


_MEASURES: dict[str, tuple[str, Callable[[Any], float]]] = {
    RECALL: ("gold", _share_found),
    WHOLE_TURNS: ("gold", lambda gold: sum(found == total for found, total in gold) / len(gold)),
    WITH_SPEAKER: ("speaker", _share_found),
    WITH_DATE: ("date", _share_found),
    ANSWER: ("answer", float),
    STATED: ("stated", float),
    STALE: ("stale", float),
    "tokens": ("tokens", float),
    "cited": ("cited", float),
}
TITLES = {
    RECALL: "evidence recall",
    WHOLE_TURNS: "whole-turn recall",
    WITH_SPEAKER: "evidence under the right speaker",
    WITH_DATE: "evidence under the right date",
    ANSWER: "an accepted answer in the context (a diagnostic)",
    STATED: "answers that stand in the context",
    STALE: "an outdated turn without its successor",
}
_VERBATIM_AT_LEAST = 0.1


@dataclass
class Entrant:
    """One system's cases on one data set."""

    name: str
    cases: list[CaseResult]

    @property
    def control(self) -> bool:
        return self.name in CONTROLS

    @property
    def ablation_of(self) -> str | None:
        parent: str | None = self.cases[0].params["ablation_of"]
        return parent

    @property
    def is_held(self) -> bool:
        """Whether `--check` holds its figures. Controls and ablations are only reported."""
        return not (self.control or self.ablation_of)

    @property
    def cites(self) -> bool:
        return any(case.facts["cites"] for case in self.cases)

    @property
    def budgets(self) -> list[int]:
        return list(self.cases[0].params["budgets"])

    @cached_property
    def basis(self) -> Basis:
        """What its recall rests on. The last two kinds have none: they are not comparable."""
        if any(case.facts["rewrites"] for case in self.cases):
            return "cited" if self.cites else "uncited"
        windows = sum((Counter(case.facts["windows"]) for case in self.cases), Counter[str]())
        gold = (
            pair for budget in self.budgets for _, _, row in self.rows(budget) for pair in row.get("gold", ())
        )
        paraphrased = windows["verbatim"] < windows["sampled"] * _VERBATIM_AT_LEAST
        return "undeclared" if paraphrased and all(found < total for found, total in gold) else "verbatim"

    def rows(self, budget: int) -> Iterator[tuple[str, str, Row]]:
        """(conversation, kind of question, what its context held)"""
        for case in self.cases:
            for question, row in zip(
                case.facts["questions"], case.facts["contexts"][str(budget)], strict=True
            ):
                yield case.params["conversation"], question["kind"], row

    def bounded(self, measure: str) -> bool:
        """Whether this figure is an upper bound."""
        return self.basis == "cited" and _MEASURES[measure][0] == "gold"

    def clusters(self, measure: str, budget: int, kind: str | None = None) -> Clusters:
        """Empty where it has no such figure."""
        if not self._has(measure, budget):
            return {}
        key, score = _MEASURES[measure]
        rows = self.rows(budget)
        return cluster(
            (name, score(row[key])) for name, its, row in rows if key in row and kind in (None, its)
        )

    def scores(self, measure: str, budget: int) -> dict[str, float]:
        """By question."""
        if not self._has(measure, budget):
            return {}
        key, score = _MEASURES[measure]
        rows = zip(self.question_ids, self.rows(budget), strict=True)
        return {question: score(row[key]) for question, (*_, row) in rows if key in row}

    def _has(self, measure: str, budget: int) -> bool:
        needs_basis = _MEASURES[measure][0] in ("gold", "speaker", "date", "stale")
        return budget in self.budgets and not (needs_basis and self.basis in ("uncited", "undeclared"))

    @cached_property
    def question_ids(self) -> list[str]:
        return [
            f"{case.params['dataset']}/{case.params['conversation']}/{question['id']}"
            for case in self.cases
            for question in case.facts["questions"]
        ]

    @property
    def steady(self) -> bool | None:
        """Whether two builds of it gave the same contexts; None if that was not tried."""
        tried = [case.measures["steady"] for case in self.cases if "steady" in case.measures]
        return all(tried) if tried else None

    @property
    def fitted(self) -> bool | None:
        """Whether its weights were fitted on any part of this data set; None if it does not say."""
        case = self.cases[0]
        names, params = case.measures["fitted_on"], case.params
        own = (params["dataset"], params["format"], params["file"].partition(".")[0])
        return None if names is None else any(_same_set(name, each) for name in names for each in own)

    @property
    def label(self) -> str:
        """Its name, as it stands beside its scores."""
        return f"{self.name} (fitted)" if self.fitted else self.name

    def citations_per_token(self, budget: int) -> float | None:
        """Of a system that rewrites and cites."""
        cited, tokens = self.mean("cited", budget), self.mean("tokens", budget)
        return cited / max(tokens or 0, 1) if cited and self.basis == "cited" else None

    def model_tokens(self, phase: str) -> int | None:
        """What it spent on "ingestion", "maintenance", or "retrieval" at the headline budget, if it tells."""
        told = [case.measures["model_tokens"] for case in self.cases if "model_tokens" in case.measures]
        return sum(each.get(phase, 0) for each in told) if told else None

    def mean(self, measure: str, budget: int, kind: str | None = None) -> float | None:
        return mean_of(self.clusters(measure, budget, kind))

    def estimate(self, measure: str, budget: int, kind: str | None = None) -> Estimate:
        return ratio(self.clusters(measure, budget, kind))

    def lead(self, other: "Entrant", measure: str, budget: int) -> Estimate:
        return paired_difference(self.clusters(measure, budget), other.clusters(measure, budget))

    def leads_by_conversation(self, other: "Entrant", measure: str, budget: int) -> dict[str, float]:
        mine, theirs = self.clusters(measure, budget), other.clusters(measure, budget)
        shared = [name for name in mine if name in theirs]
        return {name: mine[name][0] / mine[name][1] - theirs[name][0] / theirs[name][1] for name in shared}

    def tokens_to_reach(self, recall: float) -> int | None:
        """The mean size of context at which recall is reached, interpolated on a logarithmic scale."""
        before: tuple[float, float] | None = None
        for budget in self.budgets:
            reached, tokens = self.mean(RECALL, budget), self.mean("tokens", budget)
            if reached is None or not tokens:
                continue
            if reached >= recall:
                if before is None:
                    return round(tokens)
                part = (recall - before[0]) / (reached - before[0])
                return round(before[1] * math.pow(tokens / before[1], part))
            before = reached, tokens
        return None

    @cached_property
    def _rankings(self) -> dict[str, dict[str, Ranking]]:
        """By level, then by question; empty if the system ranks no sources."""
        if not self.cites or self.ablation_of or self.name == FULL_HISTORY:
            return {}
        found: dict[str, dict[str, Ranking]] = {}
        ranks = (levels for case in self.cases for levels in case.facts["ranks"])
        for question, levels in zip(self.question_ids, ranks, strict=True):
            for level, ranking in levels.items():
                found.setdefault(level, {})[question] = Ranking(*ranking)
        return found

    @cached_property
    def _official(self) -> tuple[dict[str, dict[str, float]], list[str]]:
        scores: dict[str, dict[str, float]] = {}
        too_deep = []
        for level, rankings in self._rankings.items():
            # The oracle ranks the gold alone, and nothing would follow it.
            deepest = math.inf if self.name == ORACLE else deepest_k(list(rankings.values()))
            for question, ranking in rankings.items():
                for name, k, score in official_scores(self.cases[0].params["format"], level, ranking.gold):
                    if k <= deepest:
                        scores.setdefault(name, {})[question] = score
                    else:
                        too_deep.append(name)
        return scores, list(dict.fromkeys(too_deep))

    @property
    def official_scores(self) -> dict[str, dict[str, float]]:
        """The benchmark's own retrieval metrics, by question."""
        return self._official[0]

    @property
    def official_left_out(self) -> list[str]:
        """Those whose k is beyond the length of its rankings."""
        return self._official[1]

    @cached_property
    def official(self) -> dict[str, Clusters]:
        names = (name for name, *_ in self.rows(self.budgets[0]))
        conversation_of = dict(zip(self.question_ids, names, strict=True))
        return {
            name: cluster((conversation_of[question], score) for question, score in scores.items())
            for name, scores in self.official_scores.items()
        }

    @property
    def latencies_ms(self) -> list[float]:
        return [ns / 1e6 for case in self.cases for ns in case.measures["latency_ns"]]

    @property
    def stored(self) -> list[CaseResult]:
        """The cases in which it was given the conversation."""
        return [case for case in self.cases if case.measures["ingest_ns"] is not None]

    @property
    def ingest_seconds(self) -> float:
        return math.fsum(case.measures["ingest_ns"] for case in self.stored) / 1e9

    @property
    def stored_bytes(self) -> int | None:
        """None if it left no file in its folder."""
        return sum(case.measures["stored_bytes"] or 0 for case in self.stored) or None

    @property
    def ingested_tokens(self) -> int:
        return sum(case.facts["ingested_tokens"] for case in self.stored)


@dataclass
class Dataset:
    name: str
    entrants: dict[str, Entrant]

    @cached_property
    def _fullest(self) -> Entrant:
        """A system may have declined some cases; this one speaks for the data."""
        return max(self.entrants.values(), key=lambda each: (not each.ablation_of, len(each.cases)))

    @property
    def cases(self) -> list[CaseResult]:
        """One for each conversation."""
        return self._fullest.cases

    @property
    def format(self) -> Format:
        data_format: Format = self.cases[0].params["format"]
        return data_format

    @property
    def task(self) -> Task:
        return task_named(self.format, self.name)

    @property
    def headline(self) -> int:
        return int(self.cases[0].params["headline"])

    @property
    def budgets(self) -> list[int]:
        return self._fullest.budgets

    def kinds(self, measure: str) -> Counter[str]:
        """How many questions of each kind have this measure."""
        key = _MEASURES[measure][0]
        return Counter(sorted(kind for _, kind, row in self._fullest.rows(self.headline) if key in row))

    @cached_property
    def measures(self) -> list[str]:
        """Those that it has questions for. Gates, leads and plots use the first."""
        return [measure for measure in (RECALL, WHOLE_TURNS, ANSWER) if self.kinds(measure)]

    @property
    def has_stale(self) -> bool:
        return bool(self.kinds(STALE))

    @property
    def repairs(self) -> dict[str, int]:
        counts = sum((Counter(case.params["repairs"]) for case in self.cases), Counter[str]())
        return dict(sorted(counts.items()))

    @property
    def systems(self) -> list[Entrant]:
        """All but the ablations."""
        return [each for each in self.entrants.values() if not each.ablation_of]

    def pairs(self, baselines: Sequence[str]) -> list[tuple[Entrant, Entrant]]:
        """(system, baseline) for each lead to report. Of two baselines, the first named leads."""
        present = [name for name in dict.fromkeys(baselines) if name in self.entrants]
        return [
            (each, self.entrants[name])
            for place, name in enumerate(present)
            for each in self.systems
            if not each.control and each.name not in present[place:]
        ]

    def ablations(self) -> list[tuple[Entrant, Entrant]]:
        """(variant, the system that it varies)"""
        variants = (each for each in self.entrants.values() if each.ablation_of in self.entrants)
        return [(each, self.entrants[str(each.ablation_of)]) for each in variants]


def _same_set(one: str, other: str) -> bool:
    """As "locomo" and "locomo-dev" are."""
    return f"{one}-".startswith(f"{other}-") or f"{other}-".startswith(f"{one}-")


def mean_of(clusters: Clusters) -> float | None:
    count = math.fsum(count for _, count in clusters.values())
    return math.fsum(total for total, _ in clusters.values()) / count if count else None


def tally(results: Sequence[CaseResult], order: Sequence[str]) -> list[Dataset]:
    """Systems stand in the given order, then ablations, then controls."""

    def place(result: CaseResult) -> tuple[int, int]:
        name = str(result.system)
        return (name in CONTROLS) + (name == ORACLE), order.index(name) if name in order else len(order)

    datasets: dict[str, Dataset] = {}
    for result in sorted(results, key=place):
        dataset = datasets.setdefault(result.params["dataset"], Dataset(result.params["dataset"], {}))
        name = str(result.system)
        dataset.entrants.setdefault(name, Entrant(name, [])).cases.append(result)
    return [datasets[name] for name in sorted(datasets)]
