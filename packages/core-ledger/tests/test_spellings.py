"""A word or number is found however it was written."""

import pytest

OTHERS = [
    "The garage is on 0113 555 0221.",
    "Version 2.0.7 has 500 tests.",
    "Bugün hava güzel.",
    "קניתי לחם.",
]


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize(
    "pair",
    [
        ("020 7946 0958", "02079460958"),
        ("+44 20 7946 0958", "(020) 79460958"),
        ("415-555-0132", "+14155550132"),
        ("06.12.34.56.78", "0612 345 678"),
        ("48,300", "48300"),
        ("48.300", "48 300"),
        ("1,25,000", "125000"),
        ("۴۸۳۰۰", "48300"),
        ("LH 441", "LH441"),
        ("INV-20417", "inv20417"),
        ("75 mg", "75mg"),
        ("v2.7.0", "2.7.0"),
        ("והמפתחות", "למפתחות"),
        ("מפתח", "המפתחות"),
        ("يكشنبه", "یکشنبه"),
        ("والمفتاح", "بالمفتاح"),
        ("مـــدرسة", "مدرسة"),
        ("दरवाज़ा", "दरवाजा"),
        ("हिन्दी", "हिंदी"),
        ("Anahtarlarımızı", "anahtarım"),
        ("Bisikletimi", "bisikletim"),
        ("útlevelemet", "útlevelem"),
    ],
)
def test_either_spelling_finds_the_other_first(ledger, pair, way):
    stored, asked = pair[::way]
    ledger.remember_many("n", [{"text": text} for text in (f"Notat {stored}.", *OTHERS)])
    assert ledger.search("n", asked)[0].event.text == f"Notat {stored}."


@pytest.mark.parametrize(("stored", "asked"), [("Release 1.5.0", "150"), ("Control panel", "contract")])
def test_what_only_looks_alike_is_not_found(ledger, stored, asked):
    ledger.remember("n", stored)
    assert ledger.search("n", asked) == []
