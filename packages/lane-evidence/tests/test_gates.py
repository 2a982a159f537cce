from dataclasses import replace

import pytest

from core_lanes.protocols.memory import Context, ContextItem
from core_lanes.testing import assert_gates

BOTH = pytest.mark.parametrize("system", ["ledger", "bm25-chunks/24"])


def trips_only(run, gate):
    return [name.rpartition(".")[2] for name in run.failed_gates] == [gate]


def test_the_memory_that_these_tests_break_is_sound(run_small, sound):
    run = run_small(sound)
    assert run.passed
    assert len(run.findings.gates) == 7


@BOTH
def test_namespace_isolation_holds(real_run, system):
    assert_gates(real_run, f"{system}.namespace_isolation")


def test_namespace_isolation_bites(run_small, sound):
    class Porous(sound):
        def visible(self, namespace):
            return [event for events in self.events.values() for event in events.values()]

    assert trips_only(run_small(Porous), "namespace_isolation")


def test_namespace_isolation_bites_a_leak_in_other_words(run_small, sound):
    class Gossip(sound):
        rewrites = True

        def context(self, namespace, query, budget, count_tokens):
            others = (events for name, events in self.events.items() if name != namespace)
            claims = [claim for events in others for event in events.values() for claim in event.claims]
            text = " ".join(claim.value.upper() for claim in claims if claim.subject in query)
            return text if count_tokens(text) <= budget else ""

    assert "Gossip.namespace_isolation" in run_small(Gossip).failed_gates


@BOTH
def test_digests_verified_holds(real_run, system):
    assert_gates(real_run, f"{system}.digests_verified")


@pytest.mark.parametrize("damage", ["altered", "gone"])
def test_digests_verified_bites(run_small, sound, damage):
    class Lossy(sound):
        def rebuild(self):
            events = max(self.events.values(), key=len)
            event = events.pop("e77")
            if damage == "altered":
                events["e77"] = replace(event, text=event.text + " ")

    run = run_small(Lossy)
    assert trips_only(run, "digests_verified")
    assert f"e77 is {damage}" in run.gate("Lossy.digests_verified").detail


@BOTH
def test_budget_compliance_holds(real_run, system):
    assert_gates(real_run, f"{system}.budget_compliance")


def test_budget_compliance_bites(run_small, sound):
    class OneOver(sound):
        """Its contexts never come near 512 tokens, so only the tight budgets can catch it."""

        def context(self, namespace, query, budget, count_tokens):
            return super().context(namespace, query, max(budget, 60), count_tokens)

    assert trips_only(run_small(OneOver), "budget_compliance")


@BOTH
def test_stable_order_holds(real_run, system):
    assert_gates(real_run, f"{system}.stable_order")


def test_stable_order_bites(run_small, sound):
    class Fickle(sound):
        calls = 0

        def ranked(self, namespace, query):
            self.calls += 1
            best = super().ranked(namespace, query)[:5]
            return best[self.calls % 5 :] + best[: self.calls % 5]

    assert trips_only(run_small(Fickle), "stable_order")


def test_no_silent_overwrite_holds(real_run):
    assert_gates(real_run, "ledger.no_silent_overwrite")


def test_no_silent_overwrite_bites(run_small, sound):
    class LastWriteWins(sound):
        def history(self, namespace, subject, predicate):
            return super().history(namespace, subject, predicate)[-1:]

    assert trips_only(run_small(LastWriteWins), "no_silent_overwrite")


@BOTH
def test_trace_for_every_item_holds(real_run, system):
    assert_gates(real_run, f"{system}.trace_for_every_item")


@pytest.mark.parametrize(
    "items",
    [lambda items: [*items[:-1], *(ContextItem(last.source_id) for last in items[-1:])], lambda items: []],
    ids=["one item without a trace", "evidence without an item"],
)
def test_trace_for_every_item_bites(run_small, sound, items):
    class Secretive(sound):
        def context(self, namespace, query, budget, count_tokens):
            context = super().context(namespace, query, budget, count_tokens)
            return Context(context.text, items(context.items))

    assert trips_only(run_small(Secretive), "trace_for_every_item")


def test_a_gate_that_needs_what_a_system_lacks_is_not_covered(run_small):
    class Bare:
        def add(self, namespace, events):
            pass

        def context(self, namespace, query, budget):
            return ""

    run = run_small(Bare)
    for gate in ("digests_verified", "no_silent_overwrite", "trace_for_every_item"):
        assert any(note.startswith(f"Bare.{gate}: needs") for note in run.findings.not_covered)
        with pytest.raises(KeyError):
            run.gate(f"Bare.{gate}")


def test_a_gate_with_no_evidence_fails(real_run):
    results = real_run.results
    for result in results:
        for facts in result.facts["modes"].values():
            del facts["checks"]["namespace_isolation"]
    assert "ledger.namespace_isolation" in real_run.rejudge(results).failed_gates


def test_a_system_that_returns_nonsense_is_named_and_the_rest_go_on(run_small, sound):
    class Muddled(sound):
        def history(self, namespace, subject, predicate):
            return "Porto"

    run = run_small(Muddled, sound)
    assert run.failed_gates == ["Muddled.no_exception"]
    assert run.gate("Overlap.stable_order").passed


def test_citing_ids_alone_promises_no_trace(run_small, sound):
    class Cites(sound):
        def context(self, namespace, query, budget, count_tokens):
            context = super().context(namespace, query, budget, count_tokens)
            return {"text": context.text, "items": [item.source_id for item in context.items]}

    run = run_small(Cites)
    assert run.passed
    assert any(note.startswith("Cites.trace_for_every_item: needs") for note in run.findings.not_covered)


@pytest.mark.parametrize(
    ("line", "failed"),
    [
        (lambda event: f"It seems that {event.text[:-1]}\n", []),
        (lambda event: "I could not summarise that.\n", ["answer_in_context"]),
        (lambda event: "..", ["answer_in_context", "citations_per_token"]),
    ],
    ids=["holds", "no answer bites", "no text bites"],
)
def test_the_gates_on_a_system_that_rewrites(run_small, sound, line, failed):
    run = run_small(type("Own", (sound,), {"rewrites": True, "line": staticmethod(line)}))
    assert [
        gate for gate in ("answer_in_context", "citations_per_token") if not run.gate(f"Own.{gate}").passed
    ] == failed
