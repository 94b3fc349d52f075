"""Given, when, then on the pure core: commands are decided against a state that holds everything."""

from uuid import uuid4

from ledger.access.directory import Directory
from ledger.access.people import CreateAccount
from ledger.access.tokens import IssueToken
from ledger.decision import Context
from ledger.events import OPERATOR, Actor
from ledger.state import State
from ledger.store.log import Head, Tail
from tests.support.site import START


class Pure:
    def __init__(self, now=START, solo=True):
        self.now, self.state = now, State(Directory(uuid4()))
        self.tail = Tail(self.state.directory.account, Head(0, now, 0))
        self.when(CreateAccount("ana", solo))

    def context(self, actor):
        return Context(self.state.directory, actor, self.now, self.state, uuid4)

    def when(self, command, actor=OPERATOR):
        self.context(actor).require_token()
        decision = command.checked().decide(self.context(actor))
        self.state.evolve([self.tail.add(actor, emit, self.now) for emit in decision.emits])
        return decision

    def actor(self, person, app=None, days=90):
        return self.holder_of(self.when(IssueToken(b"hash", person, app, days)).outcome.subject)

    def holder_of(self, token_id):
        token = self.state.directory.tokens[token_id]
        return Actor("rest", token.person, token.install, token.id)
