import asyncio
import threading

import pytest

from core_runtime import ChatResponder, InputError, Runtime, Tool, Usage


def run(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, 60))


def test_it_lives_the_same_life_as_turn_and_in_order(tmp_path):
    lines = ["Ana moved to Porto.", "Where did Ana move?", "Thanks."]

    async def main():
        with Runtime.open(tmp_path / "async") as runtime:
            return await asyncio.gather(*(runtime.aturn(line, at="2026-05-01") for line in lines))

    with Runtime.open(tmp_path / "sync") as runtime:
        assert run(main()) == [runtime.turn(line, at="2026-05-01") for line in lines]


def test_async_work_runs_on_the_callers_loop_and_plain_tools_off_it(chat, server, calls):
    async def main():
        loops, pieces, released = set(), [], threading.Event()

        async def look():
            loops.add(asyncio.get_running_loop())
            released.set()
            return runtime.tool_result("inner", f"{runtime.turn_count} turns").text

        async def on_text(text):
            loops.add(asyncio.get_running_loop())
            pieces.append(text)

        server.answers += [calls(("look", ""), ("block", "")), ["Do", "ne.", {"finish_reason": "stop"}]]
        with chat(tools=[Tool("look", "", look), Tool("block", "", lambda: released.wait(30))]) as runtime:
            await runtime.aturn("Go.", on_text=on_text)
        assert (loops, pieces) == ({asyncio.get_running_loop()}, ["Do", "ne."])

    run(main())
    assert [m["content"] for m in server.requests[-1].body["messages"][-2:]] == ["0 turns", "true"]


def test_cancelling_keeps_what_ran_and_frees_the_runtime(chat, server, calls):
    async def main():
        stopped = asyncio.Event()

        async def hang():
            try:
                await asyncio.Event().wait()
            finally:
                stopped.set()

        async def quick():
            return "done"

        server.answers += [calls(("hang", ""), ("quick", "")), "Fine."]
        with chat(tools=[Tool("hang", "", hang), Tool("quick", "", quick)]) as runtime:
            first, queued = (asyncio.create_task(runtime.aturn(text)) for text in ("Go.", "Never."))
            while not any(call.result for call in runtime.interrupted_calls):
                await asyncio.sleep(0.01)
            with pytest.raises(InputError, match="would block the event loop"):
                runtime.tool_result("ls", "notes.txt")
            for task in (queued, first):
                task.cancel()
                with pytest.raises(asyncio.CancelledError):
                    await task
            await stopped.wait()
            assert [call.result and call.result.text for call in runtime.interrupted_calls] == [None, "done"]
            assert (await runtime.aturn("Again.")).number == 1

    run(main())


def test_cancelling_does_not_wait_for_the_server(chat, server):
    async def main():
        server.answers.append(lambda handler: server.over.wait() and None)
        with chat(timeout=600) as runtime:
            turn = asyncio.create_task(runtime.aturn("Hello."))
            while not server.requests:
                await asyncio.sleep(0.01)
            turn.cancel()
            await asyncio.wait([turn])
            assert (turn.cancelled(), runtime.turn_count) == (True, 0)

    run(main())


@pytest.mark.parametrize("way", ["turn", "aturn"])
def test_a_responder_may_be_async_stream_and_count(folder, server, way):
    async def responder(prompt):
        with pytest.raises(InputError, match="cannot be called by a responder"):
            await runtime.aturn("Nested.")
        with pytest.raises(InputError, match=r"asyncio\.to_thread"):
            ChatResponder(server.url, "tiny")(prompt)
        result = await asyncio.to_thread(prompt.tools.call, "nap", asyncio.sleep, delay=0, result="Rested.")
        prompt.on_text("Res")
        prompt.on_text("ted.")
        prompt.add_usage(Usage(5, 2))
        return result.text

    async def main():  # `turn` is called under a running loop, as in a notebook.
        turn = getattr(runtime, way)("Rest.", on_text=pieces.append)
        return await turn if way == "aturn" else turn

    pieces = []
    with Runtime.open(folder, responder=responder) as runtime:
        turn = run(main())
    assert (turn.reply, turn.usage, pieces) == ("Rested.", Usage(5, 2), ["Res", "ted."])
