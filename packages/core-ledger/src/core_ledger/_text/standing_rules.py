"""Sentences in which a person lays down how to work from now on. Known by their wording, in English."""

import re

KEY = "standing_rule"
"""In the metadata of an event that has one."""

_LONGEST_SENTENCE = 300
_LONGEST_MESSAGE = 4000
_NOT_PROSE = re.compile(r"```.*?(?:```|\Z)|^[ \t]*>[^\n]*", re.DOTALL | re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_RULE = re.compile(
    r"(?:^|[,:;] | - |— ?)(?:(?:and|also|but|please|we|you|must|should|will|just)\b,? )*"
    r"(?:always|never(?! ?mind| (?:seen|heard|saw|said|asked|told|got|had|did|was)\b| \w+[^e]ed\b)"
    r"|do(?:n['’]t| not) ever) \S"
    r"|\b(?:from now on|going forward|as a rule|in (?:the )?future,)"
    r"|^(?:please )?remember(?: that| to|[:,])"
    r"|^(?:\w+ ){0,3}(?:rule|convention|policy)(?: is\b| here\b| for\b|:)"
    r"|\bin this (?:repo|repository|project|codebase),? (?:we|you|always|never|only|use|do not|don['’]t)\b"
    r"|\b(?:we (?:only )?use|I (?:always )?prefer)\b.*\b(?:not|over|instead of|rather than|here)\b",
    re.IGNORECASE,
)


def standing_rules(text: str) -> list[str]:
    """A long message is taken for a paste, whose rules are someone else's."""
    if len(text) > _LONGEST_MESSAGE:
        return []
    sentences = (each.strip(" \t\r-*") for each in _SENTENCE_END.split(_NOT_PROSE.sub("\n", text)))
    return [
        sentence
        for sentence in sentences
        if len(sentence) <= _LONGEST_SENTENCE and not sentence.endswith("?") and _RULE.search(sentence)
    ]
