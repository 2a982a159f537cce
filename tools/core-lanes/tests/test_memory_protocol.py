import contextlib

import pytest

from core_lanes import System, SystemFaultError
from core_lanes.protocols.memory import Context, ContextItem, Event, MemoryDriver


class Fixed:
    def __init__(self, answer=""):
        self.answer = answer

    def add(self, namespace, events):
        self.namespace = namespace

    def context(self, namespace, query, budget):
        return self.answer


def drive(factory, **offered):
    return MemoryDriver(System("mine", "memory", factory), **offered)


def ask(memory):
    return memory.context("n", "Where?", 9, now=None, count_tokens=len)


def test_passages_are_taken_best_first_while_they_fit():
    passages = [{"text": "Porto", "source_id": "a"}, "Rui", {"text": "x", "source_id": "c"}]
    assert ask(drive(lambda: Fixed({"passages": passages}))) == Context("Porto\nRui", [ContextItem("a")])
    with pytest.raises(SystemFaultError, match="a list of texts"):
        ask(drive(lambda: Fixed({"passages": "Porto"})))


def test_a_dict_will_do_for_a_context():
    items = ["a", {"source_id": "b", "trace": {"rank": 2}}]
    assert ask(drive(lambda: Fixed({"text": "Porto", "items": items}))) == Context(
        "Porto", [ContextItem("a"), ContextItem("b", trace={"rank": 2})]
    )


@pytest.mark.parametrize(
    "answer", [{"context": "x"}, {"text": "x", "items": [{"id": 1}]}, {"text": "", "items": "a"}]
)
def test_a_dict_of_another_shape_is_nonsense(answer):
    with pytest.raises(SystemFaultError, match=r"for the question 'Where\?' gave .*; expected"):
        ask(drive(lambda: Fixed(answer)))


@pytest.mark.parametrize("form", ["generator", "manager", "async generator", "async manager", "class"])
def test_a_factory_may_set_up_and_tear_down(form):
    steps = []

    def generator():
        steps.append("up")
        yield Fixed("Porto")
        steps.append("down")

    async def later():
        for memory in generator():
            yield memory

    class Managed(Fixed):
        def __enter__(self):
            steps.append("up")
            self.answer = "Porto"

        def close(self, *exception):
            steps.append("down")

        __exit__ = close

    factory = {
        "generator": generator,
        "manager": contextlib.contextmanager(generator),
        "async generator": later,
        "async manager": contextlib.asynccontextmanager(later),
        "class": Managed,
    }[form]
    with drive(factory) as memory:
        assert (ask(memory).text, steps) == ("Porto", ["up"])
    assert steps == ["up", "down"]


def test_a_factory_is_torn_down_after_a_fault_and_blamed_for_its_own():
    def factory():
        yield Fixed(42)
        raise OSError("still running")

    with pytest.raises(SystemFaultError, match="gave 42"), drive(factory) as memory:
        ask(memory)
    with pytest.raises(SystemFaultError, match="its factory's ending raised OSError"), drive(factory):
        pass


def test_namespaces_are_fresh_for_each_folder_and_never_show_in_a_context(tmp_path):
    class Prints(Fixed):
        def context(self, namespace, query, budget):
            seen.append(namespace)
            return namespace

    seen = []
    texts = {ask(drive(Prints, folder=tmp_path / name)).text for name in "aab"}
    assert (seen[0] == seen[1] != seen[2], len(texts)) == (True, 1)


@pytest.mark.parametrize("as_method", [False, True])
def test_model_tokens_are_counted_call_by_call(as_method):
    class Spends(Fixed):
        spent = 1000

        def add(self, namespace, events):
            self.spent += 70

        def context(self, namespace, query, budget):
            self.spent += 5
            return ""

        model_tokens = (lambda self: self.spent) if as_method else property(lambda self: self.spent)

    memory = drive(Spends)
    memory.add("n", [Event("1", "text")])
    assert memory.model_tokens == 70
    ask(memory)
    assert (memory.model_tokens, drive(Fixed).model_tokens) == (5, None)


def test_a_reset_that_takes_arguments_is_not_the_protocols():
    class Own(Fixed):
        def reset(self, user):
            pytest.fail("it was called")

    assert ask(drive(lambda: Own("Porto"))).text == "Porto"
