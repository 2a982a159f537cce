"""What the ledger knows of English, as data. Other languages go without these cues."""


def word_set(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


STOP_WORDS = word_set(
    """
    a about above after again all also am an and any are aren as at be because been before being below
    between both but by can could couldn d did didn do does doesn doing don down during each for from
    further had hadn has hasn have haven having he her here hers herself him himself his how i if in into is
    isn it its itself just ll m me might mine more most must my myself no nor not of off on once only or
    other our ours ourselves out over own re s same shall she should shouldn so some such t than that the
    their theirs them themselves then there these they this those through to too under until up us ve very
    was wasn we were weren what when where which while who whom whose why will with would wouldn you your
    yours yourself yourselves
    """
)

# A stemmer cannot connect these forms, and questions use the base form where statements use the past.
IRREGULAR = {
    form: base
    for base, *forms in map(
        str.split,
        """
        become became, begin began begun, bite bitten, blow blew blown, break broke broken, bring brought,
        build built, buy bought, catch caught, child children, choose chose chosen, come came, deal dealt,
        dig dug, draw drew drawn, dream dreamt, drink drank drunk, drive drove driven, eat ate eaten,
        fall fell fallen, feed fed, feel felt, fight fought, find found, fly flew flown, foot feet,
        forget forgot forgotten, freeze froze frozen, get got gotten, give gave given, go went gone goes,
        grow grew grown, hang hung, hear heard, hide hid hidden, hold held, keep kept, know knew known,
        lead led, learn learnt, leave left, lend lent, lose lost, make made, man men, mean meant, meet met,
        mouse mice, pay paid, person people, ride rode ridden, ring rang rung, run ran, say said,
        see saw seen, seek sought, sell sold, send sent, shake shook shaken, shoot shot, show shown,
        sing sang sung, sink sank sunk, sit sat, sleep slept, speak spoke spoken, spend spent, stand stood,
        steal stole stolen, stick stuck, strike struck, swim swam swum, take took taken, teach taught,
        tear tore torn, tell told, think thought, throw threw thrown, tooth teeth, understand understood,
        wake woke woken, wear wore worn, wife wives, win won, woman women, write wrote written
        """.split(","),  # noqa: SIM905
    )
    for form in forms
}

FIRST_PERSON = word_set("i me my mine myself we our")
SECOND_PERSON = word_set("you your")
PAST_AUXILIARIES = word_set("was were had did")
PAST_FORMS = PAST_AUXILIARIES.union(["been"], IRREGULAR)
TIME_WORDS = word_set(
    """
    yesterday today tonight tomorrow ago last next since recently week weeks weekend month months year years
    monday tuesday wednesday thursday friday saturday sunday january february march april june july august
    september october november december
    """
)
NUMBER_WORDS = word_set("two three four five six seven eight nine ten twice dozen")

# A sentence that opens with one of these asks or orders, whatever its punctuation.
ASKING_OPENERS = word_set(
    """
    what whats how why when where which who whose can could would should shall does is are any please give
    tell write explain describe list show make create help provide suggest recommend generate translate
    summarize summarise rewrite continue find compare imagine act pretend let lets consider answer draft
    """
)
# A sentence that opens with one of these answers the last turn, unless it goes on to speak of oneself.
REPLYING_OPENERS = word_set(
    """
    wow thanks thank ok okay oh ah hmm yeah yes sure great cool nice interesting awesome alright hi hello hey
    sorry sounds that thats these those this it you your good agreed exactly absolutely definitely right well
    """
)
# These praise or weigh what another said.
REACTING_WORDS = word_set(
    """
    interesting amazing fascinating impressive helpful great important sounds seems definitely wow thanks
    thank wonder curious glad hope tips suggestions examples
    """
)
# After "I" or "we", these tell of a thought or a wish, and not of how things are.
MUSING = (
    r"['’](?:ll|d)| will| would| can| could| might| should|(?:['’]m| am| was|['’]ve| have| had| do| did)?"
    r"(?:n['’]t| not| never| no)?(?: \w+ly| also| just| still| always)? (?:think|thinking|thought|wonder\w*"
    r"|guess|hope|wish|agree|see|understand|know|knew|reali[sz]\w+|hear|heard|read|believe|feel|suppose|mean"
    r"|appreciate|want|curious|interested|glad|excited|sure|looking|trying|idea)"
)
# With one of these, a turn goes on about what an earlier one named.
REFERRING = word_set("it its they them their he him his she her")
# A request with one of these is also news of what its speaker wants.
FROM_NOW_ON = r"from now on|going forward|any ?more|no longer|instead\b"
OWNING = word_set("my our mine")
NOW_WORDS = word_set("now lately nowadays already finally anymore").union(TIME_WORDS)
# In these forms a speaker tells something that lasts: what they are, have or do, or a rule.
RULE_WORDS = word_set("always never ever every usually only must")
LASTING = (
    r"\b(?:i(?:['’]?m| am) (?!not sure|\w+ing\b)|(?:my|our) \w+(?:['’]s \w+| \w+)? (?:is|are|has) |call me "
    r"|(?:i|we)(?: \w+ly| also| do not| don['’]?t)? "
    r"(?:live|work|study|own|like|love|prefer|hate|dislike|enjoy|speak|teach|have|take|use|eat|drink|drive) )"
)

# A statement with one of these reports that something has changed, unless it also says that it adds.
CHANGE_WORDS = word_set(
    """
    now anymore longer instead actually correction turns became become move moved moving relocated left quit
    switch switched switching change changed changing update updated replace replaced renamed stopped new
    """
)
ADDING_WORDS = word_set("also too well another addition additionally plus besides")
# The forms of question that want a time, a number, a name or an account of what happened.
ASKS_WHEN = r"when|how long|ago|(?:what|which) (?:year|month|week|day|date|time)"
ASKS_NUMBER = r"how (?:many|much|old|often|long|far)"
ASKS_NAME = r"who|whom|where|which|names?|named|called"
ASKS_EVENT = r"did|was|were|had|has|have"

# A question about the memory itself is put in these words alone: of what is known, or of what "we" did last.
KNOWING = "know remember recall memory tell told learn stored far everything anything"
RESUMING = "leave stop last time talk discuss work session conversation get recently lately catch left"
# With one of these nouns, and no words but these and those above, it asks for the last conversation.
CONVERSATIONS = "conversation chat session discussion exchange"
RECOUNTING = (
    "summarize summarise summary sum recap remind previous prior earlier latest say give please happen cover"
)
# What an assistant should always know of a person. The brief looks for statements near each line.
ESSENTIALS = (
    "allergic allergy reaction intolerant",
    "diagnosed condition disease medication doctor disability",
    "vegetarian vegan diet eat religion",
    "wife husband partner married boyfriend girlfriend",
    "son daughter children baby mother father family",
    "dog cat pet",
    "live home moved apartment city",
    "job work company employer career student",
    "name age old born",
    "always never answer reply prefer language",
)
SHARING_WORDS = word_set("else same also too share shares other")
ENDING = "leave quit stop end resign finish"

# Speakers' labels that name a role in a chat, and subjects of claims that stand for the asker.
ASSISTANTS = word_set("assistant ai bot model")
USERS = word_set("user human")
SELF_NAMES = ("user", "the user", "me", "i", "self")

ASKING_WORDS = word_set("what which who whom whose where when why how")
POSSESSIVES = word_set("s my our")
PHRASE_BREAKS = word_set("s of that who whom whose where")
TITLES = word_set("mr mrs ms miss dr prof")
# They frame a question, and name no attribute.
FRAMING = word_set(
    "now nowadays currently current still right days lately use used previous previously former favourite "
    "favorite usual main tell"
).union(TITLES)
