"""English words that two texts share by chance. The lists are model-written."""

from core_ledger._text.english import TIME_WORDS
from core_ledger._text.words import terms

_SMALL_TALK = """
    hello hi hey bye goodbye thanks thank please sorry welcome ok okay yes yeah oh wow sure fine good great
    nice glad happy morning afternoon evening night day daily time hour minute second moment ever every always
    never often usually sometimes soon later early earlier already still yet actually really quite pretty much
    many lot bit little well maybe perhaps probably however although though even anyway else another one two
    three first thing something anything nothing everything someone anyone everyone way let know think want
    need get go make take give say tell ask see look try help use keep come put mean note remember remind
    understand understood hear sound seem like feel hope wonder question answer might may must cannot
"""
_ORDINARY = """
    able across add agree allow almost along amount answer anywhere appear apply area around available avoid
    away back bad base become begin behind believe best better big book break bring build buy call care carry
    case cause certain chance change check choice choose clear close common complete consider continue
    correct cost couple course cover create current cut date decide depend describe detail different
    difficult directly easy easily eat either end enjoy enough error especially exactly example expect
    experience explain extra fact far fast favorite favourite file final find finish focus follow food forget
    form forward four five free friend full fun general goal group guess half hand handle happen hard head
    helpful high hold home house idea important include information inside instead interest issue item job
    kind large late learn least leave less level life light likely line list live long lose love low luck
    main matter meet mention message mind miss month move name near new news normal number offer old open
    option order output part past pay people perfect person pick place plan play point possible prefer
    prepare problem provide quick quickly rather read ready real reason recent recommend reply request
    rest result return right room run safe save send sense set several share short show side similar simple
    simply small sort special specific spend stand start stay step stop stuff suggest support talk test text
    together top true turn type update user value visit wait walk watch water weather whether whole within
    without word work world worry worth write wrong assistant
"""

SMALL_TALK = frozenset(terms(" ".join([_SMALL_TALK, *TIME_WORDS])))
"""Terms that say nothing even side by side: "good morning", "last week"."""
EVERYDAY = SMALL_TALK.union(terms(_ORDINARY))
"""Terms that say nothing alone, though a pair may: "lost ... job"."""
