"""Calls that make and decide proposals."""

from dataclasses import replace

from tests.properties.model.world import DAY, HELD, ORDER, UNDECIDED, Proposal, need


class ProposalCalls:
    def propose(self, who, scope, label, text, kind, asks=None, source=None):
        base = len(self.memories[label].texts) if label else 0
        proposal = Proposal(
            scope, who, label or self.step, base, text, kind, asks, source, made=self.changes, at=self.now
        )
        for earlier, each in self.proposals.items():
            same = replace(proposal, memory=label or each.memory, state=each.state, source=each.source, asks=each.asks)
            is_same_ask = (bool(asks), asks == "question") == (bool(each.asks), each.asks == "question")
            if each == same and is_same_ask and each.state in UNDECIDED:
                return "proposed", earlier
        self.proposals[self.step] = proposal
        return "proposed", self.step

    def request(self, who, kind, scope=None, memory=None, content=None):
        if kind == "access":
            return self._ask_for_access(who, scope)
        need(memory in self.live(who, HELD) if memory else True)
        about = self.memories.get(memory)
        scope = about.scope if about and kind != "promotion" else scope
        need(self.reads(who, scope) and self.may_ask(who, scope))
        label, text = memory, None
        if kind == "addition":
            label, text = self.drafted(scope, content)
        elif kind == "correction":
            need(about.state == "live")
            text = self.completed(about.texts[-1], replace(about.texts[-1], content=content))
        elif kind == "promotion":
            label, text = None, self._promoted(who, about, scope)
            if self._already_saying(scope, text):
                return "unchanged", None
        if text and self.is_so_already(scope, label, text):
            return "unchanged", None
        source = memory if kind == "promotion" else None
        return self.propose(who, scope, label, text, "promotion" if source else "change", kind, source)

    def _promoted(self, who, memory, target):
        source, is_own = memory.scope, memory.scope not in self.scopes
        need("personal" not in source and (is_own or memory.author == who[0]) and memory.state == "live")
        need(self._is_wider(target, source))
        return replace(memory.texts[-1], supersedes=(), source=None)

    def _is_wider(self, target, source):
        is_above = source not in self.scopes or target in ("global", self.wall(source), *self.above(source))
        return is_above and target != source and self.wall(source) in (None, self.wall(target))

    def _already_saying(self, scope, text):
        """A promotion revises nothing."""
        label = self.matching(scope, text)
        if label:
            kept = self.memories[label].texts[-1]
            need(set(text.paths) <= set(kept.paths))
            need(replace(kept, key=text.key, supersedes=(), paths=text.paths, source=None) == text)
        return label

    def _ask_for_access(self, who, scope):
        need(who[1] is None and scope in self.scopes and not self.role(who[0], scope) and not self.is_gone(scope))
        for label, each in self.proposals.items():
            if (each.kind, each.scope, each.by) == ("access", scope, who):
                if each.state in UNDECIDED:
                    return "proposed", label
                need(each.state != "rejected" or self.now > each.decided + 7 * DAY)
        return self.propose(who, scope, None, None, "access", "access")

    def _for_requester(self, who, id, *states):
        proposal = self.proposals.get(id)
        need(proposal and self.sees_proposal(who, proposal) and proposal.state in states)
        need(who == proposal.by or self.answers_for(who, proposal.by[0]))
        return proposal

    def answer(self, who, id, answer, content):
        proposal = self._for_requester(who, id, *UNDECIDED)
        need(proposal.text or not content)
        proposal.text = replace(proposal.text, content=content) if content else proposal.text
        proposal.state, proposal.answer, proposal.revision = "open", answer, proposal.revision + 1
        return "proposed", id

    def withdraw(self, who, id):
        self._for_requester(who, id, *UNDECIDED, "withdrawn").state = "withdrawn"
        return "proposed", id

    def _for_lead(self, who, id, revision, *states):
        proposal = self.proposals.get(id)
        need(proposal and self.leads(who, proposal.scope) and proposal.state in states)
        need(revision in (None, proposal.revision))
        return proposal

    def approve(self, who, id, revision=1, content=None, reason=None):
        proposal = self._for_lead(who, id, revision, *UNDECIDED, *([] if content else ["approved"]))
        if proposal.state != "approved":
            scope, by, source = proposal.scope, proposal.by, self.memories.get(proposal.source)
            may = self.may_ask(by, scope) if proposal.asks else self.imports(by, scope, despite_wall=True)
            need(not self.is_closed(scope) and self.is_active(by[0]) and (may or proposal.kind == "access"))
            need(source is None or (source.state == "live" and source.changed <= proposal.made))
            need(source is None or self._is_wider(scope, source.scope))
            need(proposal.text or not content)
            if proposal.kind == "access":
                self.scopes[scope].members.setdefault(by[0], "member")
            elif proposal.asks != "question":
                self._carry_out(proposal, replace(proposal.text, content=content) if content else proposal.text)
            proposal.state, proposal.took_effect = "approved", True
        return "done", id

    def _carry_out(self, proposal, text):
        need(not (text and ORDER in text.content))
        scope, label, self.writer = proposal.scope, proposal.memory, (proposal.by, self.now, proposal.at)
        if proposal.kind == "promotion" and (twin := self._already_saying(scope, text)):
            proposal.memory = twin
            return
        match = self.matching(scope, text) if text else None
        if not proposal.base and match and replace(self.memories[match].texts[-1], source=text.source) == text:
            label, text = match, self.memories[match].texts[-1]
        elif not proposal.base:
            need(not self.created_by(proposal.origin))
        else:
            live = self.live(states=("live",) if text else HELD).get(label)
            need(live and len(live.texts) == proposal.base)
        if not (text and label in self.memories and self.is_so_already(scope, label, text)):
            need(not (text and text.key) or match in (None, label, *text.supersedes))
            proposal.created = label not in self.memories
            self.save(scope, label, text, proposal.by[0])
            self.memories[label].origin = self.memories[label].origin or proposal.origin
        proposal.memory = label

    def approve_import(self, who, id):
        need(id in self.proposals and self.proposals[id].kind == "import")
        need(self.scopes[self.proposals[id].scope].kind == "project")
        return self.approve(who, id)

    def ask(self, who, id, revision, reason):
        self._for_lead(who, id, revision, *UNDECIDED).state = "needs_info"
        return "done", id

    def reject(self, who, id, revision, reason):
        proposal = self._for_lead(who, id, revision, *UNDECIDED, "rejected")
        proposal.decided, proposal.state = proposal.decided or self.now, "rejected"
        return "done", id

    def erase_proposal(self, who, id, reason):
        self._for_lead(who, id, None, *UNDECIDED, "approved", "rejected", "withdrawn", "erased").state = "erased"
        return "done", id
