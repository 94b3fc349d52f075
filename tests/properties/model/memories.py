"""Calls on memories. Each returns its status, and the memory or proposal that it concerned."""

from dataclasses import replace

from tests.properties.model.world import HELD, ORDER, Memory, Text, need


class MemoryCalls:
    def live(self, who=None, states=("live",)):
        """Newest first."""
        found = [(label, each) for label, each in self.memories.items() if each.state in states]
        found.sort(key=lambda pair: -pair[1].changed)
        return {label: each for label, each in found if who is None or self.reads(who, each.scope)}

    def matching(self, scope, text):
        same = [
            label
            for label, each in self.live().items()
            if each.scope == scope
            and (each.texts[-1].key == text.key if text.key else each.texts[-1].content == text.content)
        ]
        return min(same, key=list(self.memories).index, default=None)

    def touch(self, who, scope, repo):
        need(not scope or self.named(who, scope))

    def remember(self, who, content, type, key, scope, supersedes, valid_until, paths=None, valid_from=None):
        if scope is None:
            target = {"ask": None, "global": "global", "project": self.default_scope}[self.write_policy]
            if not (target and self.writing(who, target) and self.works_for.get(who) in (None, self.wall(target))):
                return "needs_scope", None
        else:
            need(self.named(who, scope))
            target = self.named(who, scope)[0]
        need(self.writing(who, target))
        label, text = self.drafted(target, content, type, key, supersedes, valid_until, paths, valid_from)
        return self._write(who, target, label, text)

    def drafted(self, scope, content, type=None, key=None, supersedes=None, valid_until=None, paths=None, start=None):
        label = self.matching(scope, Text(content, key=key))
        label = None if label == supersedes else label
        old = self.memories[label].texts[-1] if label else Text("")
        until = valid_until or (old.until if old.until and old.until > self.now else None)
        start = start or (old.start and (self.now if old.until and not until else old.start))
        need(not (start and until and until <= start))
        text = Text(content, type or old.type, key, until, (), tuple(paths or old.paths), start=start)
        return label, self.completed(old, text, supersedes)

    def completed(self, old, text, supersedes=None):
        earlier = [each for each in old.supersedes if self.memories[each].state != "live"]
        earlier += [supersedes] if supersedes and supersedes not in earlier else []
        return replace(text, key=text.key or old.key, supersedes=tuple(earlier), source=old.source)

    def edit(self, who, id, content):
        need(id in self.live(who) and self.writing(who, self.memories[id].scope))
        old = self.memories[id].texts[-1]
        return self._write(who, self.memories[id].scope, id, self.completed(old, replace(old, content=content)))

    def is_so_already(self, scope, label, text):
        if not self.to_supersede(scope, label, text) and label and text == self.memories[label].texts[-1]:
            return True
        need(not text.key or self.matching(scope, text) in (None, label, *text.supersedes))
        return False

    def _write(self, who, scope, label, text, kind="change", review=False):
        if text and self.is_so_already(scope, label, text):
            return "unchanged", label
        touched = [each for each in [label, *(self.to_supersede(scope, label, text) if text else ())] if each]
        is_held_up = review or (text and ORDER in text.content and (who[1] or kind == "import"))
        may = self.imports(who, scope) if kind == "import" else self.writing(who, scope)
        is_direct = may == "write" and all(self.may_amend(who, each) for each in touched)
        if scope not in self.scopes or (is_direct and not is_held_up):
            return "stored", self.save(scope, label or self.step, text, who[0])
        return self.propose(who, scope, label, text, kind)

    def may_amend(self, who, label):
        scope = self.memories[label].scope
        is_reviewed = scope in self.scopes and self.scopes[scope].writes == "reviewed" and not self.soloist
        return not is_reviewed or self.leads(who, scope) or self.memories[label].author == who[0]

    def to_supersede(self, scope, label, text):
        before = self.memories[label].texts[-1].supersedes if label in self.memories else ()
        targets = [each for each in text.supersedes if each not in before or each in self.live()]
        need(all(each in self.live() and self.memories[each].scope == scope for each in targets))
        return targets

    def forget(self, who, id):
        if id not in self.live(who, HELD):
            return "missing", None
        need(self.writing(who, self.memories[id].scope))
        return self._write(who, self.memories[id].scope, id, None)

    def forget_key(self, who, scope, key):
        need(self.named(who, scope))
        return self.forget(
            who, next(filter(None, (self.matching(each, Text("", key=key)) for each in self.named(who, scope))), None)
        )

    def save(self, scope, label, text, author):
        for target in self.to_supersede(scope, label, text) if text else ():
            self._change(target, None, "superseded")
        self.memories.setdefault(label, Memory(scope, author=author))
        return self._change(label, text)

    def _change(self, label, text, state="forgotten"):
        memory = self.memories[label]
        memory.texts += [text] if text else []
        self.changes += 1
        memory.state, memory.changed = "live" if text else state, self.changes
        memory.events.append((self.now, memory.state, len(memory.texts)))
        memory.writers.append(self.writer)
        return label

    def restore(self, who, id):
        memory = self.memories.get(id)
        need(memory and who[1] is None and self.writing(who, memory.scope) == "write" and memory.state != "erased")
        need(self.may_amend(who, id))
        if memory.state != "live":
            need(not (memory.texts[-1].key and self.matching(memory.scope, memory.texts[-1])))
            self._change(id, memory.texts[-1])
        return "done", id
