"""The reference model: one account, as the manual describes it. It imports nothing from Daybook.

A caller is (person, app or None). A scope is its slug, or "person/slug" for an own scope, with "@client" after it for
an annex. Memories, proposals, grants, resources and erasures are known by the number of their step.
"""

from tests.properties.model.directory import DirectoryCalls
from tests.properties.model.erasures import ErasureCalls
from tests.properties.model.imports import ImportCalls
from tests.properties.model.memories import MemoryCalls
from tests.properties.model.proposals import ProposalCalls
from tests.properties.model.reverts import RevertCalls
from tests.properties.model.rights import Rights
from tests.properties.model.world import No, need

# An app's call of one of these kinds is in a place, and may be its first touch of a client.
PLACED = ("remember", "edit", "forget", "forget_key", "touch", "request", "answer", "withdraw", "bring")


class Model(Rights, MemoryCalls, ImportCalls, ProposalCalls, RevertCalls, DirectoryCalls, ErasureCalls):
    def apply(self, kind, who, arguments):
        self.entered, self.writer = None, (who, self.now)
        try:
            need(self.signed_in(who))
            if kind in PLACED:
                self.enter(who, arguments.get("scope"), arguments.get("repo"))
            return getattr(self, kind)(who, **arguments) or ("done", None)
        except No:
            return "refused", None
