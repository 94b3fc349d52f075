"""Backing a site up and restoring it, in the test's process."""

from contextlib import nullcontext

from daybook.backup import age, archive, keys, restoring, taking
from ledger.book import wall_clock
from ledger.store import scrub
from ledger.store.database import connect
from ledger.store.erasure_list import ErasureList
from tests.support.site import Clock, Site, Team, no_progress


def no_bars(title):
    return nullcontext(no_progress)


def holds(team, text):
    stored = team.everything_stored()
    return text in stored or text.encode().hex() in stored


def erase(user, memory):
    user.post(f"/memories/{memory['id']}/erase", reason="It held a wombat")


class WallClock(Clock):
    """A restore goes by the real time."""

    def __call__(self):
        return wall_clock()


class Backups:
    """`site` has a database of its own and keeps a list of erasures."""

    def __init__(self, site, folder, models=()):
        self.site, self.postgres, self.folder, self.models = site, site.postgres, folder, models
        self.list = site.ledger.erasures = ErasureList(folder / "erasures")
        self.identity, self.file = folder / "backup.key", folder / "backup.age"
        text, public = age.new_identity()
        self.identity.write_text(text)
        key_files = {keys.SEAL: site.postgres.keys, keys.CONNECTOR: site.setup.gate.vault.path}
        self.source = taking.Source(site.ledger, site.url, key_files, age.recipients([public]))

    def take(self, progress=no_progress, **source):
        self.site.run(self.site.ledger.list_erasures())
        return self.site.run(taking.take(self.source._replace(**source), self.file, progress))

    def erase_account(self, team):
        async def as_owner():
            async with connect(self.site.url) as connection:
                await scrub.erase_account(connection, team.id, self.list.note_account)

        self.site.run(as_owner())

    def empty(self):
        return self.postgres.url(self.postgres.empty_database())

    def restore(self, url, **plan):
        plan = restoring.Plan(self.source.key_files, [self.list])._replace(**plan)
        with archive.opened(self.file, self.identity) as opened:
            restoring.require_ready(opened, plan)
            return self.site.run(restoring.restore(url, opened, plan, no_bars))

    def restored(self, team, **plan):
        """The team on a server of the restored database, and what the restore said of it."""
        report = self.restore(url := self.empty(), **plan)
        site = self.site.enter_context(Site(self.postgres, url, WallClock(), models=self.models))
        again = Team(site, site.ledger.account(team.id), team.slug)
        again.report = next(each for each in report.accounts if each.account == team.slug)
        return again
