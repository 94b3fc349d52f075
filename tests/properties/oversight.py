"""Every other read path: the directory, proposals, resources, notifications, audit history and usage."""

import json
from collections import Counter

from tests.properties.arguments import NOBODYS, SHARED_SLUGS, WORDS
from tests.properties.model.world import APPS, ORDER, SPONSOR, SWITCHES, UNDECIDED
from tests.properties.transfer import TransferReads

_NO_RECALLS = ("memory_remember", "memory_history", "hook_refresh", "export")


class Oversight(TransferReads):
    def everything(self):
        super().everything()
        for part in (
            self.proposals,
            self.requests,
            self.places,
            self.resources,
            self.people,
            self.audit,
            self.receipts,
        ):
            part()
        return self.answers

    def all_of(self, door, allowed, **fields):
        """The items of every page, and whether any was stale."""
        pages = [self.ask(door, allowed, limit=200, **fields)]
        while pages[-1] and pages[-1]["cursor"]:
            pages.append(self.ask(door, allowed, limit=200, cursor=pages[-1]["cursor"], **fields))
        return pages[0] and {
            "items": [item for page in pages for item in page["items"]],
            "stale": any(page.get("stale") for page in pages),
        }

    def proposals(self):
        model, who, ids = self.model, self.who, self.driver.proposals
        seen = {label: each for label, each in model.proposals.items() if model.sees_proposal(who, each)}
        for state in (*UNDECIDED, "approved", "rejected", "withdrawn", "erased"):
            if reply := self.ask("GET /proposals", self.in_person, state=state):
                wanted = [
                    (ids[label], bool(model.wall(seen[label].scope)))
                    for label in reversed(seen)
                    if seen[label].state == state
                ]
                assert [(each["id"], each["withheld"]) for each in reply["items"]] == wanted
                assert not any(each["proposed"] or each["current"] for each in reply["items"] if each["withheld"])
        for label in [NOBODYS, *model.proposals]:
            if reply := self.ask("GET /proposals/{id}", self.in_person and label in seen, id=ids[label]):
                proposal, source = seen[label], model.memories.get(seen[label].source)
                text = None if proposal.state == "erased" else proposal.text
                assert (reply["proposed"] or {}).get("content") == (text and text.content)
                assert (reply["kind"], reply["revision"]) == (proposal.kind, proposal.revision)
                assert bool(reply["flags"]) == bool(proposal.text and ORDER in proposal.text.content)
                assert len(reply["sources"]) == bool(source and model.reads(who, source.scope))
        if reply := self.ask("GET /notifications", self.in_person):
            waiting = {
                ids[label] for label, each in seen.items() if each.state == "open" and model.leads(who, each.scope)
            }
            assert {each["subject"] for each in reply["items"] if each["kind"] in ("waiting", "overdue")} == waiting
            told = {
                each["subject"] for each in reply["items"] if each["kind"] in ("needs_info", "approved", "rejected")
            }
            assert told <= {ids[label] for label, each in seen.items() if model.answers_for(who, each.by[0])}
        if reply := self.ask("POST /notifications/read", self.in_person):
            assert reply["unread"] == 0

    def requests(self):
        model, who = self.model, self.who
        mine = {
            self.driver.proposals[label]: each.state
            for label, each in model.proposals.items()
            if model.sees_proposal(who, each) and (who == each.by or model.answers_for(who, each.by[0]))
        }
        if reply := self.ask("GET /requests", limit=200):
            assert {each["id"]: each["state"] for each in reply["items"]} == mine
            assert not any(word in json.dumps(reply) for word in WORDS)
        for id in [] if self.in_person else [self.driver.proposals[label] for label in [NOBODYS, *model.proposals]]:
            if reply := self.ask("request", id in mine, action="status", id=id):
                assert reply["requests"][0]["state"] == mine[id]

    def places(self):
        model, who = self.model, self.who
        could_enter = [
            each for each in model.scopes if who[1] and who not in model.works_for and model.level(who, each)
        ]
        readable = {self.slug(scope) for scope in [*model.scopes, *model.own(who)] if model.reads(who, scope)} | {
            *could_enter
        }
        for door, key, name in (("scopes", "scopes", "slug"), ("resources/list", "resources", "name")):
            if reply := self.ask(door):
                assert sorted(each[name] for each in reply[key]) == sorted(readable)
        if reply := self.ask("GET /scopes"):
            assert {each["slug"] for each in reply["items"]} == readable | {
                each for each in model.scopes if model.knows(who, each)
            }
        if reply := self.ask("GET /grants", self.in_person):
            grants = {
                self.driver.grants[at]: each.accepted
                for at, each in model.live_grants().items()
                if model.sees_grant(who, each)
            }
            assert {each["id"]: each["accepted"] for each in reply["items"]} == grants
        for slug in SHARED_SLUGS:
            known = model.knows(who, slug)
            if reply := self.ask("GET /scopes/{scope}", known, scope=slug):
                may = {"read" * model.reads(who, slug), model.writing(who, slug)} - {"", None}
                assert {"read", "write", "propose"} & set(reply["may"]) == may
            if reply := self.ask("GET /scopes/{scope}/members", known and self.in_person, scope=slug):
                roles = {name: model.role(name, slug) for name in model.roles if model.role(name, slug)}
                assert {each["name"]: each["role"] for each in reply["items"]} == roles
            if reply := self.ask("GET /switches", known and self.in_person, scope=slug):
                values = {each["name"]: each["value"] for each in reply["items"] if each["name"] in SWITCHES}
                assert values == {name: model.switch(name, slug)[0] for name in SWITCHES}

    def resources(self):
        model, who = self.model, self.who
        for slug in [each for each in (None, "wiki", "acme", "bolt") if not self.would_enter(each)]:
            scopes = model.named(who, slug) if slug else model.searched(who)
            for door in self.doors("GET /resources", "resource_lookup"):
                if reply := self.ask(door, scopes, scope=slug):
                    seen = [
                        at
                        for at, each in model.resources.items()
                        if each[0] in scopes and model.sees_resource(who, each)
                    ]
                    assert {each["id"] for each in reply["resources"]} == {self.driver.resources[at] for at in seen}

    def people(self):
        model, who = self.model, self.who
        inspects = model.is_a(who, "admin", "auditor")
        if reply := self.ask("GET /preferences", self.in_person):
            assert reply["place"] == model.defaults.get(who)
        if reply := self.ask("GET /people/{person}/preview", model.is_a(who, "admin"), person="ben"):
            opened = {slug: not model.reads(who, slug) for slug in model.scopes if model.reads(("ben", None), slug)}
            assert {each["scope"]: each["memories"] is None for each in reply["scopes"]} == opened
            assert reply["endsSolo"] == (model.soloist not in (None, "ben"))
        if reply := self.ask("GET /me", self.in_person):
            assert (reply["name"], reply["role"]) == (who[0], model.roles[who[0]])
        if reply := self.ask("GET /people", self.in_person):
            people = {name: role for name, role in model.roles.items() if name not in model.sponsors}
            assert {each["name"]: each["role"] for each in reply["items"]} == people
            shown = {name: email for name, email in model.addresses.items() if inspects or name == who[0]}
            assert {each["name"]: each["email"] for each in reply["items"] if "email" in each} == shown
        if reply := self.ask("GET /bots", self.in_person):
            assert {each["name"]: each["sponsor"] for each in reply["items"]} == {
                bot: sponsor
                for bot, sponsor in model.sponsors.items()
                if sponsor == who[0] or model.knows(who, model.teams[bot])
            }
        if reply := self.ask("GET /oauth-clients", inspects):
            assert {each["clientId"]: each["enabled"] for each in reply["items"]} == model.clients
        if reply := self.ask("GET /me/history", self.in_person):
            was_reset = any(each["action"] == "person.link_redeemed" for each in reply["items"])
            assert was_reset == (who[0] in model.with_password)
        if reply := self.ask("GET /apps", self.in_person):
            apps = {app[1]: (app in model.personal, model.works_for.get(app)) for app in APPS if app[0] == who[0]}
            assert {each["name"]: (each["personal"], each["worksFor"]) for each in reply["items"]} == apps
        if reply := self.ask("GET /tokens", self.in_person):
            own = {who[0], *(["rob"] if who[0] == SPONSOR else [])}
            assert {each["person"] for each in reply["items"] if each["lastSeenAt"]} <= own
            holders = {*model.arrived, "rob"} if inspects else own
            assert {each["person"] for each in reply["items"]} == holders
        self.workers(inspects)
        if reply := self.ask("GET /settings", inspects):
            assert (reply["writePolicy"], reply["defaultScope"]) == (model.write_policy, model.default_scope)
            assert reply["solo"] == bool(model.soloist)

    def workers(self, inspects):
        """How far they are behind is timing, so it is left out of the answers."""
        if reply := self.ask("GET /projections", inspects):
            self.answers.pop()
            assert all(("lag" in each) == self.model.is_a(self.who, "auditor") for each in reply["projections"])
        if self.complete and self.ask(
            "POST /projections/{projection}/rebuild", self.model.is_a(self.who, "admin"), projection="digest"
        ):
            self.answers.pop()
            self.driver.team.catch_up()

    def audit(self):
        model, who, ids = self.model, self.who, self.driver.memories
        if (reply := self.ask("GET /overview", self.in_person)) and not reply["stale"]:
            assert +Counter(reply["entriesByScope"]) == Counter(self.slug(each.scope) for each in self.live.values())
        if reply := self.all_of("GET /audit", self.in_person, outcome="allowed"):
            audited = {
                ids[label]: len(each.events) for label, each in model.memories.items() if model.audits(who, each.scope)
            }
            shown = Counter(each["subject"] for each in reply["items"] if each["action"].startswith("memory."))
            assert shown <= Counter(audited) if reply["stale"] else shown == audited
            assert all(("position" in each) == model.is_a(who, "auditor") for each in reply["items"])
            of_directory = [
                each for each in reply["items"] if each["action"].split(".")[0] not in ("memory", "proposal")
            ]
            places = {each["scope"] for each in of_directory}
            if model.is_a(who, "admin", "auditor"):
                assert None in places or reply["stale"]
            else:
                led = {scope for scope in model.scopes if model.audits(who, scope)}
                assert places <= led if reply["stale"] else places == led
            assert all(
                model.audits(who, each["scope"]) for each in of_directory if each["action"].startswith("resource.")
            )
            assert not any(word in json.dumps(reply) for word in WORDS)

    def receipts(self):
        model, who, ids = self.model, self.who, self.driver.memories
        usage = self.ask("GET /usage", self.in_person, days=90)
        neglected = self.ask("GET /neglected", self.in_person, limit=200)
        if reply := self.all_of("GET /receipts", self.in_person):
            recalls = [each for each in reply["items"] if each["tool"] not in _NO_RECALLS]
            assert {each["id"] for each in neglected["items"]} == {
                ids[label]
                for label, each in model.live(who).items()
                if model.audits(who, each.scope) and not model.wall(each.scope)
            } - {given["id"] for each in recalls for given in each["memories"]}
            assert usage["calls"] == len({each["call"] for each in reply["items"]})
            assert usage["given"] == sum(len(each["memories"]) for each in reply["items"])
            scopes = {ids[label]: each.scope for label, each in model.memories.items()}
            for receipt in reply["items"]:
                is_theirs = who[0] in (receipt["person"], model.sponsors.get(receipt["person"]))
                assert receipt["memories"] or is_theirs or (receipt["refusal"] and model.audits(who, receipt["scope"]))
                for scope in (scopes[given["id"]] for given in receipt["memories"]):
                    assert model.audits(who, scope) or (receipt["person"] == who[0] and model.reads(who, scope))
