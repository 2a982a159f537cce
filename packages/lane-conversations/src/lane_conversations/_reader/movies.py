"""MemoryAgentBench's score for recommendations, whose gold answers are ids in a file of its own."""

import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from lane_conversations._model import DataError
from lane_conversations._reader.scores import missing_extra
from lane_conversations._records import read_records

_CUTS = (1, 5, 10)
_IDS_BY_NAME = TypeAdapter(dict[str, int])
_ASIDE = re.compile(r"\([^()]*\)")
_NUMBERING = re.compile(r"^\d+[.)、]?\s*[-–—]?")
_AS_SPACES = str.maketrans("_->", "   ")


@dataclass(frozen=True)
class Movies:
    titles: Mapping[str, str]
    """By id."""

    def gold(self, ids: Sequence[str]) -> list[str]:
        try:
            return [self.titles[each.strip()] for each in ids]
        except KeyError as error:
            raise DataError(
                f"reader.movies has no film with the id {error}; give MemoryAgentBench's own entity2id.json"
            ) from None

    def scores(self, ids: Sequence[str], reply: str) -> dict[str, float]:
        """The share of the gold among the first k lines, each taken as the title nearest in spelling."""
        from rapidfuzz.distance import Levenshtein
        from rapidfuzz.process import extractOne

        gold, titles = self.gold(ids), sorted(set(self.titles.values()))
        nearest = [
            extractOne(line, titles, scorer=Levenshtein.distance, processor=str.lower)[0]
            for line in _listed(reply)[: max(_CUTS)]
        ]
        return {f"recall@{k}": sum(title in nearest[:k] for title in gold) / len(gold) for k in _CUTS}


def read_movies(path: Path) -> Movies:
    try:
        import rapidfuzz  # noqa: F401 - its absence must show before the reader is paid for any answer
    except ImportError as error:
        raise missing_extra("scoring recommendations needs rapidfuzz") from error
    remedy = "give MemoryAgentBench's entity2id.json, one JSON object of names and their ids"
    try:
        with closing(read_records(path)) as records:
            ids = _IDS_BY_NAME.validate_python(next(records, ("", None))[1])
    except DataError as error:
        raise DataError(f"{path}: {error}") from error
    except ValidationError as error:
        raise DataError(f"{path} is not a list of films; {remedy}") from error
    # A name is an address, as in <http://dbpedia.org/resource/Heat_(1995_film)>.
    names = {str(number): name.rpartition("/")[2].translate(_AS_SPACES) for name, number in ids.items()}
    return Movies({number: " ".join(_ASIDE.sub("", name).split()) for number, name in names.items()})


def _listed(reply: str) -> list[str]:
    _, numbered, rest = reply.partition("1.")
    lines = (rest if numbered else reply.replace(",", "\n")).split("\n")
    return [" ".join(_NUMBERING.sub("", _ASIDE.sub("", line.strip())).split()) for line in lines]
