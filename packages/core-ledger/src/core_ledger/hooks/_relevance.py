"""Whether a capsule is worth the room. Nobody asked for it, so a word in common is not enough."""

import re
from typing import TYPE_CHECKING

from core_ledger._text.secrets import without_possible_secrets
from core_ledger._text.words import terms

if TYPE_CHECKING:
    from core_ledger import Capsule

_LONGEST_QUERY = 2000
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
    asked = _telling(query)
    needed = 1 if len(asked) <= 5 else 2 if len(asked) <= 20 else 3
    return capsule.support == "supported" or any(
        len(asked.intersection(terms(item.text))) >= needed for item in capsule.items
    )


def _telling(text: str) -> set[str]:
    return set(terms(text)).difference(terms(_COMMONPLACE))
