"""The one write path: lock, load, authorize, decide, append, commit, for a batch of commands at a time."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import NamedTuple
from uuid import UUID

from ledger.access.caller import Caller
from ledger.access.secrets import Credential, Discard
from ledger.approvals.heads import ProposalHead
from ledger.decision import Command, Context, Decision, Outcome
from ledger.events import ERASURES, Actor, MemoryEvent, MemoryText, Revision
from ledger.memory.heads import MemoryHead
from ledger.state import Need, State, Unloaded
from ledger.store import credentials, heads, ids, log, runs
from ledger.store.database import Connection
from ledger.store.idempotency import Attempt, Attempts
from ledger.store.mirror import Mirror


class Submission(NamedTuple):
    actor: Actor
    command: Command
    attempt: Attempt | None


class Done(NamedTuple):
    """An outcome, with the caller and the memory concerned as they were just after it."""

    outcome: Outcome
    caller: Caller
    head: MemoryHead | None
    text: MemoryText | None
    proposal: ProposalHead | None = None
    report: object = None


class Saved(NamedTuple):
    """The revisions that one batch wrote in a scope, oldest first. Nothing else has happened there since `after`."""

    scope: UUID
    epoch: int
    after: int
    revisions: list[tuple[MemoryHead, MemoryText]]


class Batch:
    """One transaction. Each command is decided against those before it, and nothing is written until all are."""

    def __init__(self, connection: Connection, mirror: Mirror, head: log.Head, now: datetime) -> None:
        self._connection, self.head, self._now = connection, head, now
        self._epoch = mirror.epoch
        self._new_id = partial(ids.new_id, ids.prefix_for(now))
        self._loaded: set[Need] = set()
        self._contexts: dict[Actor, Context] = {}
        self._attempts = Attempts(mirror.account)
        self._secrets: list[Credential | Discard] = []
        self.state = State(mirror.directory, self._loaded)
        self.tail = log.Tail(mirror.account, head)
        # The subjects of commands that had nothing left to do, less memories that are plainly not erased.
        self.found_done: list[UUID] = []

    @classmethod
    async def begin(
        cls,
        connection: Connection,
        mirror: Mirror,
        clock: Callable[[], datetime],
        require_stamp: Callable[[UUID | None], None],
    ) -> "Batch":
        head = await log.lock(connection, mirror.account)
        require_stamp(head.stamp)
        await mirror.catch_up(connection, head)
        # The clock is read after the wait for the lock, so that a grant which ran out meanwhile does not count.
        return cls(connection, mirror, head, clock())

    async def run(self, submissions: list[Submission]) -> list[Done | Exception]:
        results = await self.decide(submissions)
        await self._write()
        return results

    async def decide(self, submissions: list[Submission]) -> list[Done | Exception]:
        await self._attempts.load(self._connection, [each.attempt for each in submissions if each.attempt])
        results: list[Done | Exception] = []
        while len(results) < len(submissions):
            submission = submissions[len(results)]
            try:
                decision = self._decide(submission)
            except Unloaded:
                await self._load(self._needs(submissions[len(results) :]))
            except Exception as error:
                results.append(error)
            else:
                results.append(self._apply(submission, decision))
        return results

    def saved(self, mirror: Mirror) -> list[Saved]:
        """For each scope in which it wrote only revisions. Under the lock, the mirror stands just before it."""
        state, found, mixed = self.state, defaultdict(list), set()
        for record in self.tail.records:
            if isinstance(event := record.event, Revision) and (text := state.texts[event.subject]):
                if (head := state.memories[event.subject]).position == record.position:
                    found[event.scope].append((head, text))
            elif isinstance(event, MemoryEvent):
                mixed.add(event.scope)
        return [
            Saved(scope, self._epoch, mirror.scope_positions.get(scope, 0), revisions)
            for scope, revisions in found.items()
            if scope not in mixed
        ]

    def _context(self, actor: Actor) -> Context:
        if (context := self._contexts.get(actor)) is None:
            context = self._contexts[actor] = Context(self.state.directory, actor, self._now, self.state, self._new_id)
        return context

    def _needs(self, submissions: list[Submission]) -> set[Need]:
        """A trial run of the rest of the batch, so that one round trip loads what they all ask for next."""
        needs: set[Need] = set()
        for submission in submissions:
            with suppress(Exception):
                try:
                    self._decide(submission)
                except Unloaded as stop:
                    needs.update(stop.needs)
        return needs

    async def _load(self, needs: set[Need]) -> None:
        await heads.load(self._connection, self.state, needs)
        self._loaded |= needs

    def _decide(self, submission: Submission) -> Decision:
        actor, command, attempt = submission
        context = self._context(actor)
        context.require_token()
        if earlier := self._attempts.earlier(attempt):
            if earlier.subject:
                self.state.memory(earlier.subject)
            if earlier.proposal:
                self.state.proposal(earlier.proposal)
            return Decision(earlier, [])
        return command.decide(context)

    def _apply(self, submission: Submission, decision: Decision) -> Done:
        state, subject = self.state, decision.outcome.subject
        if submission.attempt and decision.outcome.status != "needs_scope":
            erases = any(type(emit.event) in ERASURES for emit in decision.emits)
            self._attempts.add(submission.attempt, decision.outcome, self._now, erases=erases)
        directory = state.directory
        state.evolve([self.tail.add(submission.actor, emit, self._now) for emit in decision.emits])
        if state.directory is not directory:
            self._contexts.clear()
        self._secrets += decision.secrets
        caller = self._context(submission.actor)
        head = state.memories.get(subject) if subject else None
        # A retry may come after the memory was forgotten, or after the caller lost its scope.
        if head and head.is_held and caller.may("read", head.scope):
            return Done(decision.outcome, caller, head, state.texts[head.id])
        if subject and not decision.emits:
            self.found_done.append(subject)
        proposal = state.proposals.get(decision.outcome.proposal) if decision.outcome.proposal else None
        return Done(decision.outcome, caller, None, None, proposal, decision.report)

    async def _write(self) -> None:
        connection, state, tail = self._connection, self.state, self.tail
        if tail.records:
            subjects = {record.event.subject for record in tail.records}
            await tail.write(connection, [state.memories[id] for id in subjects & state.memories.keys()])
            await heads.save(connection, [state.proposals[id] for id in subjects & state.proposals.keys()])
            if state.imports:
                await heads.save(connection, [state.imports[id] for id in subjects & state.imports.keys()])
        await runs.follow(connection, tail.records)
        await credentials.write(connection, tail.account, self._secrets)
        await self._attempts.write(connection, [record.event.subject for record in tail.erasures])
