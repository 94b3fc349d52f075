"""The reads of auditing and erasure: exports, seals, what assistants knew, previews, and one's own data."""

import copy
import json
import re
from uuid import uuid4

from tests.properties.arguments import NOBODYS
from tests.properties.driver import moment
from tests.properties.oversight import Oversight
from tests.support.auditing import verify


def marks(texts):
    return {mark for text in texts if text for mark in re.findall(r"mark\d+x", text.content)}


class Reads(Oversight):
    def everything(self):
        super().everything()
        for part in (self.exports, self.calls, self.previews, self.own_data):
            part()
        return self.answers

    def aside(self, door, allowed, **fields):
        """For an answer that rightly depends on what others did or were refused. Only a refusal is kept to compare."""
        if reply := self.ask(door, allowed, **fields):
            self.answers.pop()
        return reply

    def exports(self):
        model, who = self.model, self.who
        audited = [slug for slug in model.scopes if self.in_person and model.role(who[0], slug) == "auditor"]
        is_auditor = model.is_a(who, "auditor")
        for slug in dict.fromkeys([None, "acme", *audited]):
            allowed = (is_auditor or slug in audited) and (slug is None or model.reads(who, slug))
            if data := self.aside("GET /audit/export", allowed, scope=slug):
                assert verify(data.encode()).scope == slug
                shown = [each for each in model.scopes if slug in (None, each) and model.audits(who, each)]
                held = [each for each in model.memories.values() if each.scope in shown and each.state != "erased"]
                asked = [each for each in model.proposals.values() if each.scope in shown and each.state != "erased"]
                due = marks(text for each in held for text in each.texts) | marks(each.text for each in asked)
                promoted = marks(text for each in asked if each.source for text in model.memories[each.source].texts)
                closed = marks(text for each in model.memories.values() for text in each.texts) - due - promoted
                found = set(re.findall(r"mark\d+x", data))
                assert due <= found and not closed & found
        self.aside("GET /seals/key", self.in_person)
        for door, fields in (("latest", {}), ("inclusion", {"position": 1}), ("consistency", {"old": 1})):
            self.aside(f"GET /seals/{door}", is_auditor or audited, **fields)

    def calls(self):
        model, who, ids = self.model, self.who, self.driver.memories
        labels = {id: label for label, id in ids.items()}
        if reply := self.aside("GET /audit/download", self.in_person, outcome="refused"):
            assert reply.startswith('\ufeff"at"')
        if reply := self.aside("GET /audit", self.in_person, outcome="refused", limit=200):
            open = {each.rpartition("/")[2] for each in [*model.scopes, *model.own(who)] if model.audits(who, each)}
            assert {each["scope"] for each in reply["items"]} <= open | (
                {None} if model.is_a(who, "admin", "auditor") else set()
            )
        self.ask("GET /receipts/{call}", False, call=str(uuid4()))
        for label in [NOBODYS, *list(model.memories)[:4]]:
            memory = model.memories.get(label)
            allowed = self.in_person and memory and model.reads(who, memory.scope)
            reply = self.aside("GET /memories/{id}/recipients", allowed, id=ids[label])
            for receipt in reply["items"][:1] if reply else ():
                assert model.audits(who, memory.scope) or receipt["person"] == who[0]
                for known in self.aside("GET /receipts/{call}", True, call=receipt["call"])["memories"]:
                    given = model.memories[labels[known["id"]]]
                    text = None if given.state == "erased" else given.texts[known["given"]["revision"] - 1].content
                    assert model.reads(who, given.scope) and known["given"].get("content") == text

    def previews(self):
        model, who, ids = self.model, self.who, self.driver.memories
        sources = [each.source for each in model.proposals.values() if each.source]
        for label in [NOBODYS, *list(model.memories)[:2], *sources]:
            allowed = label in model.memories and model.may_erase(who, label)
            ask = self.aside if allowed else self.ask
            if reply := ask("GET /memories/{id}/derived", allowed, id=ids[label]):
                made = [each for each in model.doomed(label)[1:] if model.reads(who, model.memories[each].scope)]
                assert {each["id"] for each in reply["memories"]} == {ids[each] for each in made}
        led = set(model.revertible(who))
        if reply := self.ask("POST /reverts", led, person="ben", since=moment(0), dry_run=True):
            assert {each["scope"] for each in reply["items"]} <= set(reply["scopes"]) == led
            done = self.driver.undone(copy.deepcopy(model).revert(who, "ben", 0)[1])
            assert sorted(each["id"] for each in reply["items"]) == sorted(id for id, _ in done)
        if reply := self.ask("GET /erasures", self.in_person):
            seen = [
                each for each in model.erasures.values() if model.is_a(who, "auditor") or model.may_end(who, each[0])
            ]
            assert {each["name"] for each in reply["items"]} == {target for target, _ in seen}

    def own_data(self):
        model, who = self.model, self.who
        for client in (None, "acme"):
            scopes = [
                each
                for each in [*model.scopes, *model.own(who)]
                if model.reads(who, each) and model.wall(each) == client
            ]
            if data := self.aside("GET /me/export", self.in_person and scopes, client=client):
                assert {json.loads(line)["id"] for line in data.splitlines()[1:]} == {
                    self.driver.memories[label]
                    for label, each in model.memories.items()
                    if each.scope in scopes
                    and each.state != "erased"
                    and (each.scope not in model.scopes or each.author == who[0])
                }
