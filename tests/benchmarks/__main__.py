"""`make bench`: each figure beside its baseline, through real HTTP with auth, receipts and fsync on."""

import argparse
import random
import tempfile
from functools import partial
from pathlib import Path

import uvloop

from daybook.postgres.cluster import local_cluster
from ledger.book import Ledger
from ledger.store.database import open_database
from tests.benchmarks import reads, writes
from tests.benchmarks.corpus import Corpus
from tests.benchmarks.rig import Rig, empty_tool
from tests.support.light_client import LightClient
from tests.support.process import Daybook

BENCHMARKS = {"remember": writes.remember, "recall": reads.recall, "append": writes.append, "rebuild": writes.rebuild}


async def run(benchmarks, daybook, server, cluster, empty_url, seed):
    async with open_database(cluster.url) as database, LightClient(empty_url, "none") as empty:
        rig = Rig(daybook, server, cluster, Ledger(database), empty, Corpus(seed))
        for benchmark in benchmarks:
            await benchmark(rig)
            rig.settle()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of: {', '.join(BENCHMARKS)}, quality")
    parser.add_argument("--locomo", type=Path, metavar="FOLDER", help="data for `quality`, which is skipped without it")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: a new one for each run")
    arguments = parser.parse_args()
    known = BENCHMARKS | ({"quality": partial(reads.quality, folder=arguments.locomo)} if arguments.locomo else {})
    if unknown := set(arguments.names) - set(known):
        parser.error(f"unknown, or in need of its data: {', '.join(unknown)}")

    print(f"Seed {arguments.seed}\n\n| Measure | Daybook | Baseline | Ratio | Target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory(prefix="daybook-bench-") as folder:
        Path(folder).chmod(0o711)
        daybook = Daybook(folder)
        with local_cluster(Path(folder)) as cluster, daybook.serve() as server, empty_tool() as empty_url:
            chosen = [known[name] for name in arguments.names or known]
            uvloop.run(run(chosen, daybook, server, cluster, empty_url, arguments.seed))


main()
