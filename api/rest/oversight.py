"""Routes for proposals, the overview, audit history and receipts."""

from api.rest.memories import ById
from api.rest.route import Call, Routes
from ledger.approvals.commands import Approve, EraseProposal, Reject
from ledger.approvals.heads import ProposalState
from mcp_gateway.tools import Nothing
from projections import proposals
from projections.audit import query as audit
from projections.overview import Overview, overview
from projections.paging import Page, Paging
from projections.proposals import Proposal

routes = Routes()


class ProposalFilter(Paging, frozen=True):
    scope: str | None = None
    state: ProposalState = "open"


@routes.add("GET", "/proposals")
async def list_proposals(call: Call, request: ProposalFilter) -> Page[Proposal]:
    """The caller's own proposals, and all those in scopes that the caller leads or audits."""
    return await proposals.proposals(call.visit, request.scope, request.state, request)


@routes.add("GET", "/proposals/{id}")
async def get_proposal(call: Call, request: ById) -> Proposal:
    """One proposal."""
    return await proposals.proposal(call.visit, request.id)


@routes.add("POST", "/proposals/{id}/approve")
async def approve(call: Call, request: Approve) -> Proposal:
    """Approve a proposal, which makes its change."""
    await call.submit(request)
    return await proposals.proposal(call.visit, request.id)


@routes.add("POST", "/proposals/{id}/reject")
async def reject(call: Call, request: Reject) -> Proposal:
    """Reject a proposal, with a reason that its proposer sees."""
    await call.submit(request)
    return await proposals.proposal(call.visit, request.id)


@routes.add("POST", "/proposals/{id}/erase")
async def erase_proposal(call: Call, request: EraseProposal) -> Proposal:
    """Destroy a proposal's text, for good."""
    await call.submit(request)
    return await proposals.proposal(call.visit, request.id)


@routes.add("GET", "/overview")
async def get_overview(call: Call, request: Nothing) -> Overview:
    """Counts and recent memories, over the scopes that the caller may read."""
    return await overview(call.visit, call.memory.search)


@routes.add("GET", "/audit")
async def audit_history(call: Call, request: audit.HistoryFilter) -> audit.AuditPage:
    """What was done, by whom and when."""
    return await audit.history(call.visit, request, call.memory.search.shelves.wait_max_seconds)


@routes.add("GET", "/receipts")
async def list_receipts(call: Call, request: audit.Filter) -> Page[audit.Receipt]:
    """Which revisions of which memories assistants were given."""
    return await audit.receipts(call.visit, request)
