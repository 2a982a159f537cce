"""The server on loopback: its throughput, a long run with many clients, and kills.

    python serving.py [--only throughput|soak|kills]...

Each part prints JSON lines. The status is 1 if a request failed, or a write was lost or doubled. The chats
and questions are those of `scale.py`, and every tenth call is a write.
"""

import asyncio
import itertools
import json
import random
import re
import shutil
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import click
import psutil
import uvloop
from scale import CLI, messages, questions, report

from core_ledger import Ledger
from core_ledger.remote import RemoteLedger
from core_ledger.server import Tokens

PARTS = ("throughput", "soak", "kills")
ROUNDS = 3
THROUGHPUT_CLIENTS = 16
WRITERS = 4


class Call(NamedTuple):
    user: str
    route: str
    arguments: dict[str, Any]


class Workload:
    def __init__(self, folder: Path, users: int, events: int) -> None:
        self._folder, self._copies = folder, itertools.count()
        self._questions = {f"user-{n}": questions(n, min(50, events // users)) for n in range(users)}
        self._writes = list(messages(1000, users))
        with Ledger.open(folder / "start.db") as ledger, Tokens(folder / "start.db") as tokens:
            for seed, user in enumerate(self._questions):
                ledger.remember_many(user, messages(events // users, seed))
            self.tokens = {user: tokens.add(user) for user in self._questions}

    def copy(self) -> Path:
        """Every side of a comparison starts from the same events."""
        path = self._folder / f"copy-{next(self._copies)}.db"
        for suffix in ("", ".tokens"):
            shutil.copy(self._folder / f"start.db{suffix}", f"{path}{suffix}")
        return path

    def calls(self) -> Iterator[Call]:
        draw, users = random.Random(0), list(self._questions)
        for number in itertools.count():
            user = draw.choice(users)
            if number % 10 == 9:
                yield Call(user, "events", {"text": draw.choice(self._writes)["text"], "speaker": "user"})
            else:
                yield Call(user, "recall", {"query": draw.choice(self._questions[user])})


class Server:
    """`core-ledger serve`, on a port that it keeps when it is started again."""

    def __init__(self, path: Path, workers: int) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        options = ["--port", self.port, "--workers", workers, "--rate", 1_000_000]
        self._command = [*CLI, "serve", str(path), *map(str, options)]

    def __enter__(self) -> Self:
        self.process = psutil.Popen(self._command, stdout=subprocess.PIPE)
        if not self.process.stdout.readline():
            raise click.ClickException("the server did not start")
        return self

    def __exit__(self, *exception: object) -> None:
        with suppress(psutil.NoSuchProcess):
            self.process.terminate()
        self.process.communicate()

    def processes(self) -> list[psutil.Process]:
        return [self.process, *self.process.children()]

    def processor_seconds(self) -> float:
        return sum(sum(each.cpu_times()[:2]) for each in self.processes())

    def megabytes(self) -> int:
        return round(sum(each.memory_info().rss for each in self.processes()) / 1e6)

    def worker_in_use(self) -> psutil.Process:
        while True:
            for child in self.process.children():
                with suppress(psutil.NoSuchProcess):
                    if any(each.status == psutil.CONN_ESTABLISHED for each in child.net_connections()):
                        return child
            time.sleep(0.1)


@dataclass
class Tally:
    latencies: list[float] = field(default_factory=list)
    errors: int = 0
    seconds: float = 0
    processor_seconds: float = 0
    client_seconds: float = 0

    @property
    def rate(self) -> float:
        return len(self.latencies) / self.seconds

    def figures(self) -> dict[str, object]:
        percentiles = statistics.quantiles(self.latencies, n=100)
        return {
            "calls": len(self.latencies),
            "errors": self.errors,
            "calls_per_s": self.rate,
            "p50_ms": 1000 * percentiles[49],
            "p99_ms": 1000 * percentiles[98],
            "cpu_ms_per_call": 1000 * self.processor_seconds / len(self.latencies),
            "client_cores": self.client_seconds / self.seconds,
        }


def call_in_process(ledger: Ledger, calls: Iterator[Call], seconds: float, tally: Tally) -> None:
    began, processor = time.perf_counter(), time.process_time()
    while (start := time.perf_counter()) < began + seconds:
        user, route, arguments = next(calls)
        (ledger.recall if route == "recall" else ledger.remember)(user, **arguments)
        tally.latencies.append(time.perf_counter() - start)
    tally.seconds += start - began
    tally.processor_seconds += time.process_time() - processor


class Clients:
    """They write HTTP themselves, since a full client would take one of the cores that are measured."""

    def __init__(self, server: Server, workload: Workload, count: int) -> None:
        self._server, self._tokens, self._count = server, workload.tokens, count
        self._calls = enumerate(workload.calls())

    def run(self, seconds: float, tally: Tally) -> None:
        async def together() -> None:
            await asyncio.gather(*(self._client(began + seconds, tally) for _ in range(self._count)))

        began, own, served = time.perf_counter(), time.process_time(), self._server.processor_seconds()
        uvloop.run(together())
        tally.seconds += time.perf_counter() - began
        tally.client_seconds += time.process_time() - own
        tally.processor_seconds += self._server.processor_seconds() - served

    async def _client(self, end: float, tally: Tally) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", self._server.port)
        while (start := time.perf_counter()) < end:
            number, (user, route, arguments) = next(self._calls)
            body = json.dumps(arguments)
            writer.write(
                f"POST /v1/namespaces/{user}/{route} HTTP/1.1\r\nHost: localhost\r\n"
                f"Authorization: Bearer {self._tokens[user]}\r\nIdempotency-Key: {number}\r\n"
                f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
            )
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
            if b"connection: close" in head:
                writer.close()
                reader, writer = await asyncio.open_connection("127.0.0.1", self._server.port)
            tally.errors += not head.startswith(b"HTTP/1.1 2")
            tally.latencies.append(time.perf_counter() - start)
        writer.close()


def throughput(workload: Workload, seconds: float) -> int:
    """The sides take turns, so that a change in the machine's load falls on all. The first round warms up."""
    with ExitStack() as cleanup:
        ledger, calls = cleanup.enter_context(Ledger.open(workload.copy())), workload.calls()
        servers = [cleanup.enter_context(Server(workload.copy(), workers)) for workers in (1, 2)]
        clients = [Clients(server, workload, THROUGHPUT_CLIENTS) for server in servers]
        direct, one, two = Tally(), Tally(), Tally()
        for tallies in [(Tally(), Tally(), Tally()), *[(direct, one, two)] * ROUNDS]:
            call_in_process(ledger, calls, seconds / ROUNDS, tallies[0])
            for each, tally in zip(clients, tallies[1:], strict=True):
                each.run(seconds / ROUNDS, tally)
    report(part="in process", **direct.figures())
    report(part="one worker", **one.figures(), of_in_process=one.rate / direct.rate)
    report(part="two workers", **two.figures(), of_one_worker=two.rate / one.rate)
    return one.errors + two.errors


def soak(workload: Workload, seconds: float, count: int) -> int:
    with Server(workload.copy(), 1) as server:
        clients, tally, megabytes = Clients(server, workload, count), Tally(), []
        with RemoteLedger(server.url, next(iter(workload.tokens.values()))) as remote:
            remote.namespaces()  # Starting up is no part of a latency.
        for _ in range(10):
            clients.run(seconds / 10, tally)
            megabytes.append(server.megabytes())
    report(part=f"{count} clients", **tally.figures(), mb_by_tenth=megabytes)
    return tally.errors


class Writer:
    """It stores with no source id and replaces with no version, so only the server can tell a retry."""

    def __init__(self, url: str, user: str, token: str) -> None:
        self._remote, self._user = RemoteLedger(url, token, retry_for=300), user
        self.acknowledged: list[str] = []

    def run(self, stop: threading.Event) -> None:
        with self._remote as remote:
            while not stop.is_set():
                text = f"write {len(self.acknowledged)}"
                if len(self.acknowledged) % 5:
                    remote.remember(self._user, text, session="kills")
                else:
                    remote.replace(self._user, "replaced", text)
                self.acknowledged.append(text)

    def stored(self, ledger: Ledger) -> Counter[str]:
        found = [*ledger.events(self._user, session="kills"), *ledger.history(self._user, "replaced")]
        return Counter(event.text for event in found)


def kills(workload: Workload, count: int, workers: int) -> int:
    """With one worker the whole server is killed, and with two a worker that has clients."""
    path, stop, draw = workload.copy(), threading.Event(), random.Random(0)
    with Server(path, workers) as server, ThreadPoolExecutor(WRITERS) as pool, ExitStack() as cleanup:
        cleanup.callback(stop.set)
        writers = [Writer(server.url, *each) for each in list(workload.tokens.items())[:WRITERS]]
        running = [pool.submit(writer.run, stop) for writer in writers]
        for _ in range(count):
            goal = sum(len(writer.acknowledged) for writer in writers) + draw.randint(10, 40)
            while sum(len(writer.acknowledged) for writer in writers) < goal and not running[0].done():
                time.sleep(0.005)
            if workers > 1:
                server.worker_in_use().kill()
            else:
                server.process.kill()
                server.process.communicate()
                server.__enter__()
    errors = sum(each.exception() is not None for each in running)
    with Ledger.open(path) as ledger:
        ledger.verify()
        pairs = [(Counter(writer.acknowledged), writer.stored(ledger)) for writer in writers]
    lost = sum((acknowledged - stored).total() for acknowledged, stored in pairs)
    doubled = sum((stored - acknowledged).total() for acknowledged, stored in pairs)
    writes = sum(acknowledged.total() for acknowledged, _ in pairs)
    part = "kills of a worker" if workers > 1 else "kills of the server"
    report(part=part, kills=count, writes=writes, errors=errors, lost=lost, doubled=doubled)
    return errors + lost + doubled


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--only", "parts", type=click.Choice(PARTS), multiple=True, default=PARTS)
@click.option("--users", default=200)
@click.option("--events", default=100_000, help="Of all users together.")
@click.option("--seconds", default=30.0, help="For each side of the throughput.")
@click.option("--soak-seconds", default=300.0)
@click.option("--clients", default=64, help="Of the soak.")
@click.option("--kills", "kill_count", default=100, help="Half of the server, and half of a worker.")
def main(
    parts: tuple[str, ...],
    users: int,
    events: int,
    seconds: float,
    soak_seconds: float,
    clients: int,
    kill_count: int,
) -> None:
    with tempfile.TemporaryDirectory() as folder:
        workload, faults = Workload(Path(folder), users, events), 0
        if "throughput" in parts:
            faults += throughput(workload, seconds)
        if "soak" in parts:
            faults += soak(workload, soak_seconds, clients)
        if "kills" in parts:
            faults += sum(kills(workload, kill_count // 2, workers) for workers in (1, 2))
    raise SystemExit(faults > 0)


if __name__ == "__main__":
    main()
