"""Plays a history against the real thing, by MCP and REST, and checks each reply against the model's."""

import os
import re
from collections import Counter
from contextlib import suppress
from datetime import timedelta
from unittest import mock
from uuid import uuid4

import argon2

from ledger.access.bots import AddBot
from ledger.access.links import IssueLink
from ledger.access.oauth_clients import AddOAuthClient
from ledger.access.people import AddPerson
from ledger.access.scopes import CreateScope
from ledger.access.sessions import Browser, RedeemLink
from ledger.events import Actor
from ledger.seals.commands import AddSealKey
from projections.runner.steps import Runner, start_generation
from tests.properties.model.world import APPS, BOT, BOTS_TEAM, CALLERS, HOUR, PEOPLE, REPOS, SHARED, SPONSOR, TOKEN_DAYS
from tests.support import oauth
from tests.support.site import START, Refused, User

ROUTES = {
    "remember": "POST /memories",
    "edit": "PATCH /memories/{id}",
    "forget": "DELETE /memories/{id}",
    "forget_key": "DELETE /memories",
    "restore": "POST /memories/{id}/restore",
    "erase": "POST /memories/{id}/erase",
    "approve": "POST /proposals/{id}/approve",
    "reject": "POST /proposals/{id}/reject",
    "erase_proposal": "POST /proposals/{id}/erase",
    "touch": "GET /memories",
    "bring": "POST /imports/records",
    "request": "POST /requests",
    "answer": "POST /requests/{id}/answer",
    "withdraw": "POST /requests/{id}/withdraw",
    "ask": "POST /proposals/{id}/ask",
    "approve_import": "POST /imports/approve",
    "revert": "POST /reverts",
    "move": "PATCH /scopes/{scope}",
    "link": "PATCH /scopes/{scope}",
    "add_admin": "PUT /scopes/{scope}/admins/{person}",
    "remove_admin": "DELETE /scopes/{scope}/admins/{person}",
    "set_home": "PUT /people/{person}/home",
    "save_resource": "POST /resources",
    "remove_resource": "DELETE /resources/{id}",
    "accept_grant": "POST /grants/{id}/accept",
    "revoke_grants": "DELETE /grants",
    "set_switch": "PUT /switches/{switch}",
    "switch_client": "PUT /apps/{app}/client",
    "set_preferences": "PUT /preferences",
    "change_bot": "PATCH /bots/{bot}",
    "create_scope": "POST /scopes",
    "change_scope": "PATCH /scopes/{scope}",
    "set_member": "PUT /scopes/{scope}/members/{person}",
    "remove_member": "DELETE /scopes/{scope}/members/{person}",
    "give_grant": "POST /grants",
    "revoke_grant": "DELETE /grants/{id}",
    "add_person": "POST /people",
    "change_person": "PATCH /people/{person}",
    "create_token": "POST /tokens",
    "revoke_token": "DELETE /tokens/{id}",
    "set_personal": "PUT /apps/{app}/personal",
    "change_settings": "PATCH /settings",
    "set_solo": "PATCH /settings",
    "invite": "POST /people/{person}/link",
    "welcome": "POST /people/{person}/link",
    "change_address": "PUT /people/{person}/email",
    "disconnect": "DELETE /apps/{app}",
    "add_client": "POST /oauth-clients",
    "change_client": "PATCH /oauth-clients/{id}",
    "add_bot": "POST /bots",
    "bot_secret": "POST /bots/{bot}/secrets",
    "erase_person": "POST /people/{person}/erase",
    "erase_client": "POST /scopes/{scope}/erase",
    "cancel_erasure": "DELETE /erasures/{id}",
}
TOOLS = {"remember": "remember", "edit": "remember", "forget": "forget", "forget_key": "forget", "touch": "recall"}
TOOLS |= dict.fromkeys(("request", "answer", "withdraw"), "request")
ON_PROPOSALS = ("approve", "approve_import", "ask", "reject", "erase_proposal", "answer", "withdraw")
WITH_REASON = {
    *("create_scope", "change_scope", "link", "set_member", "remove_member", "add_admin", "remove_admin", "set_home"),
    *("give_grant", "revoke_grant", "revoke_grants", "set_switch", "change_settings", "add_person", "change_person"),
    *("revoke_token", "add_client", "change_client", "add_bot", "change_bot"),
    *("erase_person", "erase_client", "cancel_erasure", "move", "revert", "set_solo"),
}
UNUSED_HASH = argon2.PasswordHasher(1, 8, 1).hash("never typed")


class Crash(Exception):
    pass


def directory_commands():
    yield from (AddPerson(name, role=role) for name, role in PEOPLE.items() if name != "ana")
    yield AddOAuthClient("Tool", "tool", (oauth.REDIRECT,))
    for slug, (kind, writes, members, parent, client) in SHARED.items():
        lead = next(name for name, role in members.items() if role == "lead")
        placed = {"parent": parent, "client": None if client == slug else client}
        remotes = tuple(repo for repo, place in REPOS.items() if place == slug)
        yield CreateScope(slug, kind=kind, writes=writes, lead=lead, members=tuple(members), remotes=remotes, **placed)
    yield AddBot("rob", BOTS_TEAM, "Tidies up", SPONSOR, hourly_limit=10_000)


class Ids(dict):
    """From the model's labels to real ids. A label that was never made gets an id that names nothing."""

    def __missing__(self, label):
        return str(uuid4())


def moment(seconds):
    return (START + timedelta(seconds=seconds)).isoformat()


class Labels:
    """A step's arguments, with real ids for the model's labels."""

    def __init__(self):
        self.memories, self.proposals, self.grants, self.resources, self.erasures = (Ids() for _ in range(5))

    def fields(self, step):
        fields, kind = dict(step.arguments), step.kind
        if kind == "remember":
            fields["supersedes"] = fields["supersedes"] and [str(self.memories[fields["supersedes"]])]
            fields |= {name: fields[name] and moment(fields[name]) for name in ("valid_from", "valid_until")}
        elif kind == "request":
            fields |= {
                "evidence": "as I was told",
                "memory": fields.get("memory") and str(self.memories[fields["memory"]]),
            }
        elif kind == "revert":
            fields |= {name: fields[name] and moment(fields[name]) for name in ("since", "until")}
        elif kind == "cancel_erasure":
            fields["id"] = str(self.erasures[fields["id"]])
        elif "id" in fields and kind not in ("revoke_token", "change_client"):
            others = self.grants if "grant" in kind else self.resources if "resource" in kind else self.memories
            fields["id"] = str((self.proposals if kind in ON_PROPOSALS else others)[fields["id"]])
        return fields | ({"reason": "as agreed"} if kind in WITH_REASON else {})

    def undone(self, done):
        return [((self.proposals if does == "reject" else self.memories)[label], does) for label, does in done]


class Driver(Labels):
    """One account. `tally` counts what each tool and route allowed and refused."""

    def __init__(self, site, tally=None):
        self.site, self.tally = site, Counter() if tally is None else tally
        super().__init__()
        site.clock.now = START - timedelta(seconds=HOUR // 2)
        self.team = site.account()
        for command in directory_commands():
            self.team.operate(command)
        self.team.operate(AddSealKey(site.sealer.keyring.newest()))
        site.run(site.sealer.seal(self.team.account))
        self.users = {}
        for who in CALLERS:
            site.clock.advance(milliseconds=1)
            self.users[who] = self.team.user(*who, TOKEN_DAYS[who])
        # The short token is looked up while it holds. From then on, only the policy stands between it and the account.
        site.run(site.ledger.authenticate(self.users[min(TOKEN_DAYS, key=TOKEN_DAYS.get)].secret, "rest"))

    def ask(self, who, door, /, **fields):
        """`door` is a tool's name, an MCP method, or a method and route."""
        user = self.users[who]
        try:
            if " " in door:
                method, route = door.split()
                reply = user.rest(method, re.sub(r"{(\w+)}", lambda match: fields.pop(match[1]), route), **fields)
            else:
                reply = user.rpc(door, **fields) if "/" in door else user.tool(door, **fields)
        except Refused:
            self.tally[door, "refused"] += 1
            raise
        self.tally[door, "allowed"] += 1
        return reply

    def play(self, step):
        self.site.clock.now = START + timedelta(seconds=step.seconds)
        if step.kind == "work":
            self.work(**step.arguments)
        elif step.kind == "glance":
            self.glance()
        elif step.kind != "wait":
            try:
                reply = self.call(step)
            except Refused as refusal:
                assert step.status == "refused", (step, refusal)
            else:
                assert self.status_of(step, reply) == step.status, (step, reply)
                self.learn(step, reply)
            self.tally.update(step.effects)

    def call(self, step):
        fields = self.fields(step)
        if step.kind in ("reset", "connect"):
            return self.in_browser(step.kind, step.who, **fields)
        if step.kind == "touch":
            # On a full page, the caller's own memories would push shared ones off the receipt that an auditor reads.
            fields["limit"] = 200
        if step.kind == "revoke_token":
            fields["id"] = self.users[fields["id"]].token_id
        if step.by_mcp and step.who[1] and step.kind in TOOLS and fields.get("kind") != "access":
            if TOOLS[step.kind] == "request":
                fields["action"] = fields.pop("kind", step.kind)
                fields["evidence"] = fields.pop("answer", fields.get("evidence"))
            return self.ask(step.who, TOOLS[step.kind], **fields)
        if step.kind == "bring":
            fields |= {"collection": "docs", "facts": [{name: fields.pop(name) for name in ("content", "source")}]}
        elif step.kind == "approve_import":
            fields = {"ids": [fields["id"]]}
        elif step.kind in ("invite", "welcome"):
            fields["confirm"] = True
        reply = self.ask(step.who, ROUTES[step.kind], **fields)
        if "results" in reply and (reply := reply["results"][0])["status"] == "failed":
            self.tally.update({(ROUTES[step.kind], "allowed"): -1, (ROUTES[step.kind], "refused"): 1})
            raise Refused(400, reply["detail"])
        return reply

    def in_browser(self, kind, who, app=None, personal=False):
        """These two have pages and no route. Their commands are submitted as the pages do, less the slow hash."""
        self.ask(who, "GET /me")
        actor, account = self.users[who].actor, self.team.account
        visit = self.site.run(account.arrive(actor))
        if kind == "reset":
            self.team.operate(IssueLink(os.urandom(32), who[0]))
            self.open_link(who[0])
            self.users[who] = self.team.user(who[0])
        elif (who[0], app) not in APPS:
            raise Refused(400, "the model has no such app")
        else:
            self.users[who[0], app] = oauth.consented(self.site, visit, "tool", app, personal)
        return {}

    def open_link(self, name):
        visit = self.site.run(self.team.account.arrive())
        login = visit.directory.logins[person := visit.person(name).id]
        redeem = RedeemLink(Browser(os.urandom(32), "A browser"), login.version, login.links[-1].id, UNUSED_HASH)
        self.site.run(self.team.account.submit(Actor("sign_in", person), redeem))

    @staticmethod
    def status_of(step, reply):
        if "deleted" in reply:
            return "proposed" if reply["proposal"] else "stored" if reply["deleted"] else "missing"
        if "requests" in reply:
            return "proposed" if reply["requests"] else "unchanged"
        return "done" if step.kind == "approve_import" else reply.get("status", "done")

    def learn(self, step, reply):
        if step.status == "proposed":
            id = reply["requests"][0]["id"] if "requests" in reply else reply["proposal"]
            id = id["id"] if isinstance(id, dict) else id
            assert self.proposals.setdefault(step.label, id) == id
        elif step.kind in ("remember", "edit", "bring") and step.label:
            id = reply.get("id") or reply["memory"]["id"]
            assert self.memories.setdefault(step.label, id) == id
        elif step.kind in ("approve", "approve_import"):
            reply = self.users[step.who].get(f"/proposals/{self.proposals[step.label]}")
            if reply["change"] == "remember" and reply["memory"] not in self.memories.values():
                self.memories[step.label] = reply["memory"]
        elif step.kind == "save_resource":
            assert self.resources.setdefault(step.label, reply["id"]) == reply["id"]
        elif step.kind in ("erase_person", "erase_client"):
            assert self.erasures.setdefault(step.label, reply["id"]) == reply["id"]
        elif step.kind == "revert":
            told = [(each["id"], each["does"]) for each in reply["items"]]
            assert sorted(told) == sorted(self.undone(step.label)), (step, reply)
        elif step.kind == "welcome":
            self.open_link(step.arguments["person"])
        elif step.kind == "give_grant":
            self.grants[step.number] = reply["id"]
        elif step.kind == "create_token":
            self.users[step.who[0], step.arguments["app"]] = User(self.site, reply["token"], reply["id"])
        elif step.kind == "bot_secret":
            self.users[BOT] = oauth.bot(self.site, reply)

    def glance(self):
        """Fills the server's caches, so that later steps have something to leave out of date."""
        for person in PEOPLE:
            with suppress(Refused):
                self.users[person, None].found("heron")
                self.users[person, None].get("/overview")

    def work(self, batch, crash, rebuild):
        """One step of a worker. A crash comes after the batch's rows are written and before they are committed."""
        for each in self.site.runners:
            self._work(Runner(self.site.database, list(each.projections.values()), batch), crash, rebuild)

    def _work(self, runner, crash, rebuild):
        store = runner._store

        async def store_and_die(*arguments):
            await store(*arguments)
            raise Crash

        async def start():
            async with self.site.database.for_account(self.team.id) as connection:
                for projection in runner.projections.values():
                    await start_generation(connection, self.team.id, projection.name, projection.version)

        if rebuild:
            self.site.run(start())
        with suppress(Crash), mock.patch.object(runner, "_store", store_and_die if crash else store):
            self.site.run(runner.step(self.team.id))


def play(site, history, tally=None, caught_up_at=None):
    """After step `caught_up_at`, the workers catch up and the caches are filled."""
    drivers = [Driver(site, tally) for _ in history.models]
    for step in history.steps:
        drivers[step.account].play(step)
        for driver in drivers if step.number == caught_up_at else ():
            driver.team.catch_up()
            driver.glance()
    site.clock.now = START + timedelta(seconds=history.models[0].now)
    return drivers
