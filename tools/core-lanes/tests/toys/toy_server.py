"""A memory that speaks JSON-RPC, and keeps all that it is given. As a command: `toy_server.py [FAULT]`."""

import json
import sys


class Server:
    def __init__(self, **description):
        self.description, self.lines, self.calls = description, {}, []

    def describe(self, protocol):
        return self.description

    def open(self, **given):
        pass

    def reset(self):
        self.lines.clear()

    def add(self, namespace, events):
        self.lines.setdefault(namespace, []).extend(event["text"] for event in events)

    def context(self, namespace, query, budget, now):
        return {"passages": [{"text": line} for line in self.lines[namespace]]}

    def answer(self, line):
        request = json.loads(line)
        self.calls.append((request["method"], request["params"]))
        return json.dumps(
            {"id": request["id"], "result": getattr(self, request["method"])(**request["params"])}
        )


if __name__ == "__main__":
    server = Server(name="piped")
    if "crash" in sys.argv:
        server.context = lambda **_: 1 / 0
    print("starting up")
    for line in sys.stdin:
        print(server.answer(line), flush=True)
