from core_lanes.protocols.memory import Event, EventClaim


def test_every_variant_builds_and_answers(build, systems, chat):
    for variant in systems["ledger"].variants:
        memory = build(f"ledger/{variant}")
        memory.add("n", chat)
        assert "Biscuit" in memory.context("n", "Who adopted a greyhound?", 300).text, variant


def test_each_ablation_changes_the_pipeline(build, systems):
    ablations = [name for name in systems["ledger"].variants if name.startswith(("no-", "with-"))]
    names = ["ledger", *(f"ledger/{name}" for name in ablations)]
    pipelines = {repr(build(name).ledger.pipeline.stages) for name in names}
    assert len(pipelines) == len(names) > 1


def test_claims_and_originals_survive_a_rebuild(build):
    memory = build("ledger")
    for city, day in (("Faro", "2025-01-01"), ("Porto", "2026-04-01")):
        claim = EventClaim("Ana", "lives_in", city)
        memory.add("n", [Event(city, f"I live in {city}.", "Ana", None, day, (claim,))])
    memory.rebuild()
    assert memory.history("n", "Ana", "lives_in") == ["Faro", "Porto"]
    assert memory.original("n", "Faro") == "I live in Faro."
    assert memory.original("n", "Braga") is None


def test_undated_events_never_get_the_clock(build):
    memory = build("ledger")
    memory.add("n", [Event("1", "The ferry leaves at noon.")])
    assert memory.ledger.expand("n", "1").occurred_at.year == 1970
    assert "ferry" in memory.context("n", "When does the ferry leave?", 50).text
