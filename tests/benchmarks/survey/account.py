"""The surveyed account. Its owner leads every place, which is the hardest case for whatever covers them all."""

import itertools
import random
from datetime import timedelta
from pathlib import Path

from msgspec.structs import replace

from daybook import wiring
from ledger import limits
from ledger.access.grants import GiveGrant
from ledger.access.people import AddPerson, CreateAccount
from ledger.access.resources import SaveResource
from ledger.access.scopes import CreateScope
from ledger.access.settings import SetSwitch
from ledger.book import Ledger, wall_clock
from ledger.coding.tasks import Work
from ledger.events import OPERATOR, Actor
from ledger.graph.asked import LinkAsked
from ledger.graph.linking import Link
from ledger.memory.commands import Forget
from ledger.memory.facts import Fact
from ledger.memory.importing import ImportFact
from ledger.memory.remember import Remember
from ledger.store.receipts import Given
from tests.benchmarks.filling import Filling
from tests.support.light_client import share_out

SLUG, MAIN, TEAM, FIRM, DAYS = "survey", "main", "team", "firm", 90

# There is one of each for so many memories. All but the first three and the last are in `main`.
SHARES = {
    "people": 500,
    "grants": 250,
    "proposals": 100,
    "memories": 10,
    "gotchas": 100,
    "links": 100,
    "resources": 1_000,
    "tasks": 1_000,
    "branches": 10_000,
    "revisions": 50,
    "forgotten": 500,
    "recalls": 10,
}
_LEAST, _APPS, _GIVEN, _LINKS_FOR_EACH, _ON_A_BRANCH = 4, 8, 10, 4, 10


class Account:
    """`past` is a moment before the latest revisions, which change about a fifth of `main`."""

    def __init__(self, rig, account):
        self.rig, self.account, self.dice = rig, account, random.Random(rig.options.seed)
        self.filling, self.counts = Filling(rig, account), dict.fromkeys(SHARES, 0)
        self.gotchas, self.ids, self.past = [], {}, None

    @classmethod
    async def create(cls, rig):
        made = cls(rig, await rig.ledger.create_account(SLUG, CreateAccount("ana", solo=False)))
        for command in (
            AddPerson("dee", role="auditor"),
            CreateScope(MAIN, writes="open", lead="ana"),
            CreateScope(TEAM, kind="team", lead="ana"),
            CreateScope(FIRM, kind="organization", lead="ana"),
            SetSwitch("open_requests", 200),
        ):
            await made.account.submit(OPERATOR, command)
        made.owner = Actor("rest", (await made.account.arrive()).directory.owner.id)
        rig.settle()
        return made

    async def grow_to(self, size):
        for name, share in SHARES.items():
            if name == "revisions":
                await self._rest_of(size)
            wanted = max(size // share, _LEAST)
            await getattr(self, f"_{name}")(range(self.counts[name], wanted))
            self.counts[name] = wanted
        await self.sealer.seal(self.account)
        await self.filling.catch_up()

    @property
    def data(self):
        return Path(self.rig.daybook.environment["DAYBOOK_DATA"])

    @property
    def sealer(self):
        return wiring.sealer(self.rig.ledger, self.data)

    def path(self):
        return f"src/area{self.dice.randrange(self.counts['gotchas'] // 20 + 1)}/part{self.dice.randrange(10)}.py"

    def node(self):
        return f"part-{self.dice.randrange(1, self.counts['links'] // _LINKS_FOR_EACH + 1)}"

    async def _submit(self, commands, actor=None, account=None):
        account, commands = account or self.account, list(commands)
        await share_out(commands, lambda command: account.submit(actor or self.owner, command), limits.BATCH_MAX)

    def _texts(self, numbers):
        return [fact["content"] for fact in self.rig.corpus.facts(len(numbers))]

    async def _rest_of(self, size):
        await self.filling.grow_to(size)
        self.past = wall_clock()
        async with self.account.database.for_account(self.account.id) as connection:
            rows = await connection.fetch(
                """select scope, array_agg(id) from memory_heads
                where account = $1 and state = 'live' and branch is null and type in ('fact', 'decision', 'status')
                group by scope""",
                self.account.id,
            )
        self.ids = dict(map(tuple, rows))
        self.main_id = (await self.account.arrive()).directory.scope_ids[None, MAIN]
        self.main = self.ids[self.main_id]
        self.dice.shuffle(self.main)

    async def _people(self, numbers):
        await self._submit((AddPerson(f"person-{number}") for number in numbers), OPERATOR)

    async def _grants(self, numbers):
        """They ran out yesterday."""
        earlier = Ledger(self.account.database, lambda: wall_clock() - timedelta(days=1)).account(self.account.id)
        grants = (GiveGrant(MAIN, f"person-{self.dice.randrange(self.counts['people'])}", minutes=30) for _ in numbers)
        await self._submit(grants, OPERATOR, earlier)

    async def _proposals(self, numbers):
        await self._submit(
            ImportFact(scope=MAIN, collection="notes", fact=Fact(text, text), review=True)
            for text in self._texts(numbers)
        )

    async def _memories(self, numbers):
        await self.filling.add(MAIN, len(numbers))

    async def _gotchas(self, numbers):
        texts, self.counts["gotchas"] = self._texts(numbers), numbers.stop
        await self._submit(Remember(text, "gotcha", MAIN, paths=[self.path()]) for text in texts)
        self.gotchas += texts

    async def _links(self, numbers):
        """Each node depends on a few before it, mostly on near ones."""
        sources = (number // _LINKS_FOR_EACH + 1 for number in numbers)
        pairs = {(each, max(0, each - 1 - int(self.dice.expovariate(1 / 20)))) for each in sources}
        links = iter([LinkAsked(f"part-{source}", "depends_on", f"part-{target}") for source, target in sorted(pairs)])
        while some := list(itertools.islice(links, limits.LINKS_MAX)):
            await self.account.submit(self.owner, Link(scope=MAIN, links=some))

    async def _resources(self, numbers):
        await self._submit(
            SaveResource(MAIN, f"Resource {number}", f"https://example.com/{number}", description=text[:100])
            for number, text in zip(numbers, self._texts(numbers), strict=True)
            if number < limits.RESOURCES_MAX
        )

    async def _tasks(self, numbers):
        await self._submit(Work(goal=text, scope=MAIN) for text in self._texts(numbers))

    async def _branches(self, numbers):
        await self._submit(
            Remember(text, scope=MAIN, branch=f"branch-{number}")
            for number in numbers
            for text in self._texts(range(_ON_A_BRANCH))
        )

    async def _revisions(self, numbers):
        await self._submit(Remember(text, id=str(self.dice.choice(self.main))) for text in self._texts(numbers))

    async def _forgotten(self, numbers):
        await self._submit(Forget(str(self.main.pop())) for _ in numbers)

    async def _recalls(self, numbers):
        """Over 90 days. Each is given ten memories at random, half of them from `main`."""
        operator, visits = await self.account.arrive(), []
        for number in range(min(_APPS, self.counts["people"])):
            secret, _ = await operator.issue_token(f"person-{number}", "editor")
            visits.append(await self.rig.ledger.authenticate(secret, "mcp"))
        scopes, now = [scope for scope, ids in self.ids.items() if len(ids) >= _GIVEN], wall_clock()

        def recall(number):
            scope = self.main_id if number % 2 else self.dice.choice(scopes)
            at = now - timedelta(days=DAYS * (numbers.stop - number) / len(numbers))
            given = [Given(scope, id, 1) for id in self.dice.sample(self.ids[scope], _GIVEN)]
            return self.account.receipt(replace(self.dice.choice(visits), now=at), "memory_recall", given)

        for start in range(0, len(numbers), 10_000):
            await share_out(numbers[start : start + 10_000], recall, limits.BATCH_MAX)
            await self.sealer.seal(self.account, with_receipts=True)
