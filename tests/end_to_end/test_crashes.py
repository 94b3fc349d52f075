"""kill -9 in the middle of 16 writers: no acknowledged write is lost, and no retried one is doubled."""

import asyncio
from contextlib import ExitStack, suppress

import aiohttp
import psutil
import pytest

from daybook.postgres.cluster import Cluster
from daybook.postgres.home import open_home
from tests.support.light_client import LightClient
from tests.support.process import Daybook

WRITERS, WRITES_EACH, KILLS = 16, 40, (150, 400)


@pytest.mark.parametrize("victim", ["server", "postgres"])
def test_nothing_acknowledged_is_lost_or_doubled(folder, victim):
    """Each write revises its writer's one memory, so a loss or a repeat shows in that memory's history."""
    daybook, acknowledged, failures = Daybook(folder), [], []

    def kill_and_recover():
        if victim == "server":
            servers[-1].process.kill()
            servers[-1].process.wait()
            servers.append(stack.enter_context(daybook.serve(port=servers[0].port)))
        else:
            postmaster = Cluster(open_home(folder)).postmaster()
            for process in [*postmaster.children(), postmaster][::-1]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()

    async def write(client, writer, number):
        body = {"scope": "private", "key": f"writer-{writer}", "content": f"Write {number}"}
        while True:
            try:
                return await client.rest(
                    "POST", "/api/v1/memories", json=body, headers={"Idempotency-Key": f"{writer}-{number}"}
                )
            except aiohttp.ClientError as error:
                assert getattr(error, "status", 503) == 503
                failures.append(error)
                await recovered.wait()

    async def writer(client, writer):
        for number in range(1, WRITES_EACH + 1):
            reply = await write(client, writer, number)
            assert (reply["status"], reply["memory"]["revision"]) == ("stored", number)
            acknowledged.append(reply)
            if len(acknowledged) in KILLS:
                recovered.clear()
                await asyncio.to_thread(kill_and_recover)
                recovered.set()

    async def run(token):
        async with LightClient(servers[0].url, token) as client, asyncio.timeout(120):
            await asyncio.gather(*(writer(client, number) for number in range(WRITERS)))
            return [await client.call("memory_history", scope="private", key=f"writer-{n}") for n in range(WRITERS)]

    with ExitStack() as stack:
        servers, recovered = [stack.enter_context(daybook.serve())], asyncio.Event()
        histories = asyncio.run(run(daybook.token("ana", "editor")))
        assert failures
        for history in histories:
            assert [each["content"] for each in history["revisions"]] == [
                f"Write {n}" for n in range(WRITES_EACH, 0, -1)
            ]
        assert not any(row["differences"] for row in daybook.json("projections", "check"))
    assert Cluster(open_home(folder)).postmaster() is None
