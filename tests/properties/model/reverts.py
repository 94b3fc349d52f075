"""Undoing one writer's work. It returns each memory or proposal that it concerned, with what it did about it."""

from tests.properties.model.world import HELD, NEVER, UNDECIDED, need


class RevertCalls:
    def revert(self, who, person, since, app=None, until=None, scope=None):
        def is_theirs(by, *times):
            return by[0] == person and app in (None, by[1]) and any(since <= at < (until or NEVER) for at in times)

        led, done = [slug for slug in self.revertible(who) if scope in (None, slug)], []
        need(led and since < (until or self.now + 1))
        for slug in led:
            for label, each in self.proposals.items():
                if each.scope == slug and each.state in UNDECIDED and is_theirs(each.by, each.at):
                    self.reject(who, label, None, None)
                    done.append((label, "reject"))
            plans = [
                (label, *plan)
                for label, each in reversed(self.live(states=(*HELD, "forgotten")).items())
                if each.scope == slug and (plan := _plan(each, [is_theirs(*writer) for writer in each.writers]))
            ]
            # What is forgotten goes first, and so frees its key.
            for label, does, text in sorted(plans, key=lambda plan: plan[1] == "restore"):
                done.append((label, self._undo(label, does, text)))
        return "done", tuple(done)

    def revertible(self, who):
        return [slug for slug in sorted(self.scopes) if self.leads(who, slug) and not self.is_closed(slug)]

    def _undo(self, label, does, text):
        memory = self.memories[label]
        if text and text.key and (holder := self.matching(memory.scope, text)) not in (None, label):
            self.in_the_way.add(holder)
            return "skip"
        if does != "skip" and (memory.state, memory.texts[-1]) != ("live", text):
            self._change(label, text)
        return does


def _plan(memory, theirs):
    """Back to before the writer's last unbroken run of changes. `theirs` says of each event whether they made it."""
    kept = max((at + 1 for at, is_theirs in enumerate(theirs) if not is_theirs), default=0)
    if kept == len(theirs):
        return ("skip", None) if memory.state == "live" and any(theirs) else None
    if not kept:
        return ("forget", None) if memory.state in HELD else None
    _, state, revision = memory.events[kept - 1]
    if state != "live":
        return ("forget", None) if memory.state == "live" else None
    text, first = memory.texts[revision - 1], revision
    while first > 1 and memory.texts[first - 2].content == text.content:
        first -= 1
    has_their_words = theirs[[each[2] for each in memory.events].index(first)]
    return ("skip", None) if has_their_words else ("restore", text)
