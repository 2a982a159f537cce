import asyncio
import threading

import pytest

from core_ledger import AsyncLedger, Claim, Ledger


class Flaky:
    def __init__(self):
        self.works, self.calls = False, 0

    def __call__(self, text, **_):
        self.calls += 1
        if not self.works or "poison" in text:
            raise TimeoutError("the server is down")
        yield Claim("user", "said", text, many=True, quote=text)


def test_the_evidence_is_stored_and_extraction_catches_up(caplog):
    extractor = Flaky()
    with Ledger.open(":memory:", extractor=extractor) as ledger:
        receipt = ledger.remember_many("n", [{"text": f"remark {n}"} for n in range(7)])
        assert (receipt.stored, ledger.claims("n")) == (7, [])
        assert "the server is down" in caplog.text
        ledger.forget("n", source_id=receipt.source_ids[0])
        extractor.works = True
        ledger.remember("n", "one more")
        assert len(ledger.claims("n")) == 5
        assert [ledger.extract("n") for _ in range(2)] == [2, 0]
        assert (len(ledger.claims("n")), ledger.verify()) == (7, 7)


def test_an_event_that_always_fails_is_tried_three_times():
    extractor = Flaky()
    extractor.works = True
    with Ledger.open(":memory:", extractor=extractor) as ledger:
        for text in ["poison", *"abcdef"]:
            ledger.remember("n", text)
    assert extractor.calls == 6 + 3


@pytest.mark.parametrize(
    ("pointer", "span"),
    [
        ({"quote": "i've moved to porto."}, (0, 19)),
        ({"span": (0, 4), "quote": "Porto"}, (14, 19)),
        ({"quote": "moved to Braga"}, None),
        ({"span": (0, 99)}, None),
        ({}, None),
    ],
)
def test_a_near_quote_is_placed_and_a_wrong_one_costs_only_its_claim(pointer, span):
    found = [Claim("user", "home", "Porto", **pointer), Claim("user", "mood", "glad", quote="!")]
    with Ledger.open(":memory:", extractor=lambda text, **_: found) as ledger:
        event = ledger.expand("n", ledger.remember("n", "I’ve moved to Porto!"))
    assert [claim.span for claim in event.claims] == [*filter(None, [span]), (19, 20)]


def test_the_extractors_of_different_users_run_side_by_side():
    together = threading.Barrier(3, timeout=20)

    def extractor(text, **_):
        together.wait()
        return [Claim("user", "said", text, quote=text)]

    async def main():
        ledger = await AsyncLedger.open(":memory:", extractor=extractor)
        writes = [ledger.remember(user, "hello") for user in "abc"]
        counted = ledger.write(lambda: [len(ledger.sync.claims(user)) for user in "abc"])
        return (await asyncio.gather(*writes, counted, ledger.close()))[3]

    assert asyncio.run(main()) == [1, 1, 1]
