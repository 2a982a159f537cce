"""A seeded service log of a given size, with one fact planted in its middle."""

from dataclasses import dataclass

from core_lanes.seeded import Seeded

CHARACTERS_PER_TOKEN = 4

_SERVICES = ("billing", "search", "gateway", "mailer", "storage", "scheduler")
_EVENTS = ("request served", "cache missed", "retry queued", "lease renewed", "batch flushed", "peer slow")
# Not all ASCII, so that a bounder which confuses bytes with characters is caught.
_PLACES = ("Zürich", "São Paulo", "東京", "Nairobi", "Kraków", "Denver")


@dataclass(frozen=True)
class Corpus:
    text: str
    query: str
    """What to search for. It stands once in the text."""
    answer: str
    """What stands beside it, and nowhere else."""


def make_corpus(tokens: int, seed: int) -> Corpus:
    random = Seeded(seed, "context-bound", tokens)
    query, answer = f"restore key for shard {random.below(900) + 100}", f"K{random.below(10**12):012d}"
    fact = f"\nNOTICE the {query} is {answer}\n"
    filler = tokens * CHARACTERS_PER_TOKEN - len(fact)
    lines: list[str] = []
    length = 0
    while length < filler:
        service, event, place = random.choice(_SERVICES), random.choice(_EVENTS), random.choice(_PLACES)
        lines.append(f"{len(lines):07d} {service} {place}: {event} in {random.below(5000)} ms\n")
        length += len(lines[-1])
    log = "".join(lines)[:filler]
    return Corpus(log[: filler // 2] + fact + log[filler // 2 :], query, answer)
