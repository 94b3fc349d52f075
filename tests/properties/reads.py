"""Every way to read memories, asked as one caller and compared with the model."""

import json

from tests.properties.arguments import KEYS, NOBODYS, SLUGS, TYPES, WORDS
from tests.properties.driver import moment
from tests.properties.model.world import HELD, HOUR, REPOS, Text
from tests.support.site import Refused

_RECALLS = ("GET /memories", "recall")


def holding(*words):
    return lambda memory: set(words) & set(memory.texts[-1].content.split())


class MemoryReads:
    """With `complete` off, workers may be behind: a list may then lack memories, if it says that it is stale."""

    def __init__(self, driver, model, who, complete=True):
        self.driver, self.model, self.who, self.complete = driver, model, who, complete
        self.in_person, self.answers = who[1] is None, []
        self.held = model.live(who, HELD)
        self.live = {label: each for label, each in self.held.items() if each.is_current(model.now)}
        self.searched = self.within(model.searched(who))
        self.by_meaning = len(driver.site.runners) > 1

    def ask(self, door, allowed=True, /, **fields):
        allowed = bool(allowed and self.model.signed_in(self.who) and (" " in door or not self.in_person))
        try:
            reply = self.driver.ask(self.who, door, **fields)
        except Refused as refusal:
            self.answers.append((door, refusal.status, str(refusal)))
            assert not allowed, (self.who, door, fields, refusal)
            return None
        self.answers.append((door, reply))
        assert allowed, (self.who, door, fields, reply)
        return reply

    def within(self, scopes, among=None):
        return {label: each for label, each in (self.live if among is None else among).items() if each.scope in scopes}

    def would_enter(self, slug=None, repo=None):
        """Such a read changes the account, so it is left to the steps of a history."""
        place = self.model.touched(self.who, slug, repo)
        return place and not self.model.is_inside(self.who, place) and self.who not in self.model.works_for

    def doors(self, *doors):
        """A person's token is tried on MCP once, in `directory`."""
        return [door for door in doors if " " in door or not self.in_person]

    def slug(self, scope):
        slug = scope.rpartition("/")[2]
        return slug if self.in_person else "agent" if slug.startswith(("agent", "bot")) else slug.partition("@")[0]

    def expect(self, memories, stale, keep=lambda memory: True, ordered=False, among=None, partial=False):
        got = [(each["id"], each["scope"], each["content"], each["type"], each["revision"]) for each in memories]
        wanted = [
            (
                self.driver.memories[label],
                self.slug(each.scope),
                each.texts[-1].content,
                each.texts[-1].type,
                len(each.texts),
            )
            for label, each in (self.searched if among is None else among).items()
            if keep(each)
        ]
        self.driver.tally["lists", "stale" if stale else "whole"] += 1
        self.driver.tally["memories", "shown"] += len(got)
        assert not (stale and self.complete)
        wanted = [each for each in wanted if each in got or not (stale or partial)]
        assert (got if ordered else sorted(got)) == (wanted if ordered else sorted(wanted)), (self.who, got, wanted)

    def expect_matches(self, reply, *words):
        """What a model finds is its own affair, so long as it is current and readable."""
        if self.by_meaning:
            self.expect(reply["memories"], reply["stale"], partial=True)
        else:
            self.expect(reply["memories"], reply["stale"], holding(*words))

    def everything(self):
        for part in (self.searches, self.times, self.scopes, self.repos, self.memories, self.graphs):
            part()
        return self.answers

    def pages(self, door, **fields):
        pages = [self.ask(door, **fields)]
        while pages[-1] and pages[-1]["cursor"]:
            pages.append(self.ask(door, cursor=pages[-1]["cursor"], **fields))
        return pages

    def searches(self):
        for door in self.doors(*_RECALLS):
            pages = self.pages(door, limit=4)
            if pages[0] is None:
                continue
            stale = any(page["stale"] for page in pages)
            self.expect([each for page in pages for each in page["memories"]], stale, ordered=True)
            for start in range(0, len(WORDS), 2):
                words = (WORDS * 2)[start : start + 3]
                reply = self.ask(door, query=" ".join(words), limit=200, thorough=self.by_meaning and start == 0)
                self.expect_matches(reply, *words)
            self.expect_matches(self.ask(door, query="uart", limit=200), "quartz")
            reply = self.ask(door, type=TYPES[1], limit=200)
            self.expect(reply["memories"], reply["stale"], lambda memory: memory.texts[-1].type == TYPES[1])

    def times(self):
        model, door = self.model, self.doors(*_RECALLS)[-1]
        times = sorted({time for each in model.memories.values() for time, _, _ in each.events})
        past = [time + 0.5 for time in times[len(times) // 3 :: max(1, len(times) // 3)]]
        for then in [*past, model.now + 101 * HOUR]:
            if reply := self.ask(door, valid_at=moment(then), limit=200):
                self.expect(
                    reply["memories"],
                    reply["stale"],
                    lambda each, t=then: each.was_true(t),
                    among=self.within(model.searched(self.who), self.held),
                )
        for then in past:
            # A person may look back at what has since been forgotten. Nobody gets what has been erased.
            since = model.live(self.who, (*HELD, "forgotten") if self.in_person else HELD)
            known = {label: each.then(then) for label, each in since.items() if each.then(then)}
            for slug in [each for each in ("wiki", "plan", "private") if not self.would_enter(each)]:
                named = model.named(self.who, slug)
                if reply := self.ask(door, named, scope=slug, as_of=moment(then), query=" ".join(WORDS), limit=200):
                    current = {at: each for at, each in known.items() if each.scope in named and each.is_current(then)}
                    self.expect(reply["memories"], reply["stale"], among=current)
                    if self.complete and slug == "wiki":
                        pages = self.pages(door, scope=slug, as_of=moment(then), limit=1)
                        self.expect([each for page in pages for each in page["memories"]], False, among=current)

    def similar(self, label, memory):
        """Saving a memory as it is changes nothing, and gives those that resemble it, even if yet to start."""
        allowed = self.model.writing(self.who, memory.scope)
        if not memory.texts[-1].supersedes and (
            reply := self.ask("PATCH /memories/{id}", allowed, id=self.driver.memories[label])
        ):
            words = set(memory.texts[-1].content.split())
            lasting = {at: each for at, each in self.held.items() if at != label and each.lasts(self.model.now)}
            others = self.within([memory.scope], lasting)
            self.expect(reply["similar"], False, holding(*words), among=others, partial=True)
            self.driver.tally["memories", "similar"] += len(reply["similar"])

    def scopes(self):
        model, who = self.model, self.who
        for slug in [
            each for each in [*SLUGS, "agent:two", *["private@acme"] * self.in_person] if not self.would_enter(each)
        ]:
            named = model.named(who, slug)
            for door in self.doors(*_RECALLS):
                if reply := self.ask(door, named, scope=slug, limit=200):
                    self.expect(reply["memories"], reply["stale"], among=self.within(named))
            if not self.in_person and (reply := self.ask("resources/read", named, uri=f"memory://{slug}")):
                listed = json.loads(reply["contents"][0]["text"])
                self.expect(listed["memories"], listed["stale"], among=self.within(named))
            self.context(named, scope=slug)
            if reply := self.ask("GET /scopes/{scope}/forgotten", named and self.in_person, scope=slug):
                gone = [each for each in model.memories.values() if (each.scope, each.state) == (named[0], "forgotten")]
                assert sorted(each["content"] for each in reply["items"]) == sorted(
                    each.texts[-1].content for each in gone
                )
            self.by_key(slug, named)

    def context(self, allowed, scope=None, repo=None):
        for door in self.doors("GET /context", "load_context"):
            task = WORDS[0] if " " in door else None
            if reply := self.ask(door, allowed, scope=scope, repo=repo, budget=100_000, task=task):
                memories = [each for group in reply["byType"].values() for each in group]
                self.expect(memories, reply["stale"], among=self.within(self.model.gathered(self.who, scope, repo)))

    def repos(self):
        model, who = self.model, self.who
        for repo in [each for each in (None, *REPOS) if not self.would_enter(None, each)]:
            place = model.touched(who, None, repo)
            allowed = not place or model.is_inside(who, place)
            self.context(allowed, repo=repo)
            if reply := self.ask("GET /memories", allowed, repo=repo, limit=200):
                self.expect(reply["memories"], reply["stale"], among=self.within(model.searched(who, repo)))

    def by_key(self, slug, named):
        """A key that no live memory has stands for the last one that had it, of those that the caller may see."""
        model = self.model
        seen = model.live(self.who, (*HELD, "forgotten") if self.in_person else HELD)
        labels = [model.matching(scope, Text("", key=KEYS[0])) for scope in named]
        labels += [
            at for scope in named for at, each in seen.items() if (each.scope, each.texts[-1].key) == (scope, KEYS[0])
        ]
        label = next(filter(None, labels), None)
        if reply := self.ask("GET /history", label, scope=slug, key=KEYS[0]):
            assert reply["id"] == self.driver.memories[label]

    def memories(self):
        for door in ("forget", "request", "remember") if self.in_person else ():
            self.ask(door, False)
        if not self.would_enter() and (reply := self.ask("forget", id=self.driver.memories[NOBODYS])):
            assert reply["deleted"] == 0
        for label in [NOBODYS, *self.model.memories]:
            memory, id = self.model.memories.get(label), self.driver.memories[label]
            seen = label in self.held or (memory and self.in_person and self.model.reads(self.who, memory.scope))
            if reply := self.ask("GET /memories/{id}", seen and memory.state != "erased", id=id):
                assert (reply["content"], reply.get("state", "live")) == (memory.texts[-1].content, memory.state)
            if not self.in_person and (reply := self.ask("recall", id=id)):
                self.expect(reply["memories"], False, lambda each, m=memory: each is m, among=self.held)
            if label in self.live:
                self.similar(label, memory)
            for door in self.doors("GET /memories/{id}/history", "history"):
                if reply := self.ask(door, seen, id=id):
                    texts = [] if memory.state == "erased" else [text.content for text in reversed(memory.texts)]
                    assert [each["content"] for each in reply["revisions"] if "content" in each] == texts
                    assert len(reply["revisions"]) == len(memory.events)

    def graphs(self):
        """These histories link nothing but by paths and by superseding. `test_graphs.py` has ones that do."""
        model, ids = self.model, self.driver.memories
        for slug in [each for each in ("plan", "acme", "private") if not self.would_enter(each)]:
            named = model.named(self.who, slug)
            pairs = [
                (ids[label], ids[old])
                for label, each in self.within(named).items()
                for old in each.texts[-1].supersedes
                if old in self.held
            ]
            pairs += [(ids[label], None) for label, each in self.within(named).items() if each.texts[-1].paths]
            for door in self.doors("GET /graph", "graph"):
                if reply := self.ask(door, named, scope=slug, query="entities", kind="memory"):
                    assert {each["name"] for each in reply["nodes"]} == {id for pair in pairs for id in pair if id}
            if reply := self.ask("GET /graph/export", named, scope=slug):
                assert reply.count("-->") == len(pairs)
            self.ask("GET /branches", named, scope=slug)
            self.ask("GET /branches/diff", named, scope=slug, branch="none")
            writes = named and model.writing(self.who, named[0])
            for door in self.doors("POST /links", "link"):
                self.ask(door, writes, scope=slug, entities=[{"name": "none"}], remove=True)
            for door in ("POST /branches/merge", "POST /branches/discard"):
                self.ask(door, writes, scope=slug, branch="none")
