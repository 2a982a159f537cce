"""A user's adapters, sound and otherwise."""

import os
import signal
import time

from toy_library import keep


class Sound:
    def __init__(self, folder):
        self.file = folder / "memory.txt"

    def add(self, namespace, events):
        print("chatter on standard output")
        self.file.write_text(" ".join(keep([event.text for event in events])))

    def context(self, namespace, query, budget):
        return self.file.read_text()


def make(folder):
    return Sound(folder)


class Raises(Sound):
    def context(self, namespace, query, budget):
        raise KeyError("lost my index")


class Exits(Sound):
    def context(self, namespace, query, budget):
        raise SystemExit(0)


class Crashes(Sound):
    def context(self, namespace, query, budget):
        os.kill(os.getpid(), signal.SIGKILL)


class Aborts(Sound):
    def context(self, namespace, query, budget):
        os.abort()


class Hangs(Sound):
    def context(self, namespace, query, budget):
        time.sleep(1000)


class Babbles(Sound):
    def context(self, namespace, query, budget):
        return 42


class Panics(Sound):
    def context(self, namespace, query, budget):
        raise BaseException("index out of bounds")


class Forks(Sound):
    def context(self, namespace, query, budget):
        if os.fork():
            os._exit(7)
        time.sleep(1000)


class Awaits(Sound):
    async def add(self, namespace, events):
        super().add(namespace, events)


async def connect(folder):
    return Awaits(folder)


ready_made = Awaits.__new__(Awaits)


class Half:
    def add(self, namespace, events):
        pass


class Declines(Sound):
    def __init__(self):
        raise NotImplementedError("needs a GPU")


class Store:
    def add(self, vectors):
        pass

    def search(self, query, top_k):
        return []
