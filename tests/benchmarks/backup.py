"""Backing up, restoring and moving, beside Postgres's own programs on the same database. The vectors are synthetic."""

import asyncio
import subprocess
import sys
import time
from pathlib import Path

from daybook.backup.scratch import scratch
from daybook.postgres import programs
from daybook.postgres.cluster import local_cluster
from daybook.postgres.home import open_home
from ledger.store.database import connect
from tests.benchmarks.audit import timed
from tests.benchmarks.filling import Filling
from tests.benchmarks.rig import beside, report
from tests.support.process import Daybook

SIZES = (1_000, 100_000)


def seconds_of(*command, **options):
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, **options)
    return time.perf_counter() - started


async def backup(rig):
    """pg_dump compresses at the same level, and encrypts nothing. pg_restore verifies and replays nothing."""
    home, data = rig.cluster.home, Path(rig.daybook.environment["DAYBOOK_DATA"])
    tools, key = programs.find(home.path, home.major, home.user), str(data / "backup.key")
    pg_dump = (tools / "pg_dump", "--format=custom")
    pg_restore = (tools / "pg_restore", "--single-transaction")
    public = rig.daybook("backup-key", key)

    def daybook(**variables):
        return Daybook(data, environment=rig.daybook.environment | variables)

    async def empty(name):
        async with connect(rig.cluster.url) as connection:
            await connection.execute(f"create database {name}")
            await connection.execute("checkpoint")
        return rig.cluster.url.replace("@/postgres", f"@/{name}")

    async def new_key():
        (path := data / "another.key").unlink(missing_ok=True)
        return 1000 * seconds_of(*rig.daybook.command, "backup-key", path, env=rig.daybook.environment)

    async def bare_python():
        return 1000 * seconds_of(sys.executable, "-c", "pass")

    def into_a_new_cluster(dump):
        """With the programs and the settings of the drill's own."""
        started = time.perf_counter()
        with scratch(data, None) as (url, _):
            seconds_of(*pg_restore, "--no-privileges", f"--dbname={url}", dump)
        return time.perf_counter() - started

    def piped(old, new):
        with subprocess.Popen([*pg_dump, "--compress=0", old], stdout=subprocess.PIPE) as dump:
            seconds = seconds_of(*pg_restore, f"--dbname={new}", stdin=dump.stdout)
        assert dump.returncode == 0
        return seconds

    def upgraded(restore, folder):
        """From Postgres 15, leaving out the newer one's installation."""
        private = Daybook(folder, environment={"DAYBOOK_DATABASE_URL": "", "DAYBOOK_ERASURES": str(data / "erasures")})
        with local_cluster(folder, 15):
            private(*restore)
        programs.find(open_home(folder).path, programs.INSTALLED_MAJOR, home.user)
        return timed(private, "move", "--postgres", str(programs.INSTALLED_MAJOR))

    ours, floor = await beside(new_key, bare_python)
    report("A backup key, beside a bare Python", ours, "ms", floor, at_most=10)
    async with rig.account("backed-up", []):
        filling = await Filling.of(rig, "backed-up")
    for size in SIZES:
        await filling.grow_to(size)
        ours, theirs, what = data / f"{size}.age", data / f"{size}.dump", f"{size:,} memories"
        seconds, peak = timed(rig.daybook, "backup", str(ours), "--to", public)
        floor = seconds_of(*pg_dump, "--compress=1", f"--file={theirs}", rig.cluster.url)
        report(f"Backup of {what}, beside pg_dump", seconds, "s", floor)
        report("Its file", ours.stat().st_size / 1e6, "MB", theirs.stat().st_size / 1e6)
        report("Its peak memory", peak, "MB")

        restore, restored = ("restore", str(ours), "--identity", key), await empty(f"ours_{size}")
        seconds, peak = timed(daybook(DAYBOOK_DATABASE_URL=restored), *restore)
        floor = seconds_of(*pg_restore, f"--dbname={await empty(f'theirs_{size}')}", theirs)
        report(f"Restore of {what}, beside pg_restore", seconds, "s", floor)
        report("Its peak memory", peak, "MB")

        seconds, peak = timed(rig.daybook, *restore, "--check")
        report(f"Drill of {what}, beside initdb and pg_restore", seconds, "s", into_a_new_cluster(theirs))
        report("Its peak memory", peak, "MB")

        # A move closes the old database, so it starts from the restored one.
        floor = piped(restored, await empty(f"piped_{size}"))
        moving = daybook(DAYBOOK_DATABASE_URL=restored, DAYBOOK_NEW_DATABASE_URL=await empty(f"moved_{size}"))
        seconds, peak = timed(moving, "move")
        report(f"Move of {what}, beside pg_dump piped to pg_restore", seconds, "s", floor)
        report("Its peak memory", peak, "MB")

        seconds, peak = await asyncio.to_thread(upgraded, restore, data / f"upgraded-{size}")
        report(f"Move of {what} to a newer Postgres, beside the same", seconds, "s", floor)
        report("Its peak memory", peak, "MB")
