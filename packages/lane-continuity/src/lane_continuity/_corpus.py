"""The input of a life: a model-written cycle of lines, with a few unique probes planted in it."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from core_lanes.seeded import Seeded

CYCLE = (
    "Mirela keeps three beehives behind the old mill.",
    "The ferry to Skarholm leaves at seven on weekdays.",
    "Where does Mirela keep her beehives?",
    "Tobias is restoring a wooden sailing boat in his garage.",
    "The library closes early on Thursdays.",
    "What is Tobias restoring?",
    "My sister plays the cello in a string quartet.",
    "When does the ferry to Skarholm leave?",
    "The greenhouse needs a new pane of glass before winter.",
    "Who won the chess tournament?",
    "Anouk teaches ceramics at the evening school.",
    "What does she teach?",
    "We planted garlic and leeks along the south fence.",
    "The bakery on Quay Street sells rye bread on Saturdays.",
    "Which instrument does my sister play?",
    "Our neighbour Ilyas repairs clocks and barometers.",
    "What does the greenhouse need?",
    "The heron came back to the pond this morning.",
    "Where can I buy rye bread?",
    "I am allergic to walnuts.",
    "What does Ilyas repair?",
    "The attic roof leaks when the wind is from the east.",
    "What am I allergic to?",
    "Thanks, that is all for now.",
)

_START = datetime(2026, 1, 5, 8, tzinfo=UTC)
_STEP = timedelta(minutes=10)
_FIRST_PROBE = 4
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aiou"]


@dataclass(frozen=True)
class Probe:
    turn: int
    name: str
    code: str

    @property
    def statement(self) -> str:
        return f"The locker of {self.name} opens with the code {self.code}."

    @property
    def question(self) -> str:
        return f"Which code opens the locker of {self.name}?"


class Script:
    """What is said at each turn, from 1, and when."""

    def __init__(self, seed: int, turns: int, probes: int) -> None:
        self.probes: dict[int, Probe] = {}
        for place in range(probes):
            turn = _FIRST_PROBE + place * (turns - _FIRST_PROBE) // probes
            random = Seeded(seed, "continuity-probe", turn)
            name = "".join(random.sample(_SYLLABLES, 5)).capitalize()
            self.probes[turn] = Probe(turn, name, str(10**7 + random.below(9 * 10**7)))

    def text(self, turn: int) -> str:
        return self.probes[turn].statement if turn in self.probes else CYCLE[(turn - 1) % len(CYCLE)]

    def time(self, turn: int) -> str:
        return (_START + turn * _STEP).isoformat().replace("+00:00", "Z")
