"""Whether a capsule is worth the room. Nobody asked for it, so a word in common is not enough."""

import math
import re
from typing import TYPE_CHECKING

from core_ledger._text.secrets import without_possible_secrets
from core_ledger._text.words import terms

if TYPE_CHECKING:
    from core_ledger import Capsule

_LONGEST_QUERY = 2000
_PASSAGES_READ = 3
_SHARE = 0.25
_ENOUGH = 18.0
"""Five rare words, however long the prompt."""
_COMMAND = re.compile(r"\A\s*/[\w:-]+(?:\s|\Z)")
# Any two conversations about code share these.
_COMMONPLACE = """
ok okay yes yep yeah no nope sure thanks thank hi hello please great good nice perfect fine sorry right wrong
go ahead continue proceed carry keep try again now next first last new old done still also just let look see
add fix make change update remove write create check show explain tell give get put take use need want help
work run think know find start stop finish mean sound seem like thing way one two bit more better small quick
code file function line issue problem bug error project repo should could would secret private
"""


def query_for(prompt: str) -> str:
    """Empty if the prompt has nothing to look up. No model sees what may be a secret."""
    half = _LONGEST_QUERY // 2
    text = without_possible_secrets(_COMMAND.sub("", prompt), _LONGEST_QUERY * 10)
    query = text if len(text) <= _LONGEST_QUERY else f"{text[:half]} {text[-half:]}"
    return query if _telling(query) else ""


def bears_on(query: str, capsule: "Capsule") -> bool:
    """An answer, a fact on the topic, or a passage with a fair share of the prompt's words."""
    if capsule.support == "supported" or any("facts" in item.trace.channels for item in capsule.items[:1]):
        return True
    asked = _telling(query)
    needed = min(_SHARE * _weight(asked), _ENOUGH)
    return any(
        _weight(asked.intersection(terms(item.text))) >= needed for item in capsule.items[:_PASSAGES_READ]
    )


def _weight(words: set[str]) -> float:
    """From 0.7 for the commonest word of English to 3.6 for a name."""
    from core_ledger._text.related import rank  # Not at the top: a prompt such as "yes" needs no numpy.

    return math.fsum(math.log(2 + rank(word) / 400) for word in words)


def _telling(text: str) -> set[str]:
    """Chinese and Japanese count by their pairs of characters, since single ones are shared by chance."""
    return {term for term in terms(text) if len(term) > 1}.difference(terms(_COMMONPLACE))
