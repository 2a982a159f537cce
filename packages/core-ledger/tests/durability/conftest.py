import multiprocessing
import traceback

import numpy as np
import pytest


class Child:
    """A forked process that runs `work(pipe, *arguments)`, with the other end of its pipe."""

    def __init__(self, work, *arguments):
        context = multiprocessing.get_context("fork")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=self._run, args=(work, theirs, arguments))
        self.process.start()
        theirs.close()

    @staticmethod
    def _run(work, pipe, arguments):
        try:
            pipe.send(work(pipe, *arguments))
        except BaseException:
            pipe.send(ChildProcessError(traceback.format_exc()))

    def receive(self):
        assert self.pipe.poll(180), "the child process is stuck"
        message = self.pipe.recv()
        if isinstance(message, ChildProcessError):
            raise message
        return message

    def kill(self):
        """SIGKILL it, and return what it had sent."""
        self.process.kill()
        self.process.join()
        messages = []
        try:
            while True:
                messages.append(self.receive())
        except (EOFError, ConnectionResetError):
            return messages


@pytest.fixture
def fork():
    if "fork" not in multiprocessing.get_all_start_methods():
        pytest.skip("needs fork()")
    children = []

    def start(work, *arguments):
        children.append(Child(work, *arguments))
        return children[-1]

    yield start
    for child in children:
        child.process.kill()
        child.process.join()
        child.pipe.close()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.db"


@pytest.fixture
def embedder():
    class Seeded:
        identity = "seeded"

        def embed(self, texts):
            return np.array([self.embed_query(text) for text in texts])

        def embed_query(self, text):
            return np.random.default_rng(list(text.encode())).normal(size=16)

    return Seeded()
