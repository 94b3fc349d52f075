"""One batch of an import: each record is screened, and then saved or proposed, with a result of its own."""

from collections.abc import Sequence

from msgspec.structs import replace

from ledger import fields, limits
from ledger.book import Visit
from ledger.decision import Command
from ledger.events import EntityText, LinkText
from ledger.graph.asked import EntityAsked, Relation
from ledger.graph.importing import Fate, Fates, ImportLinks
from ledger.graph.linking import entity_text, link_text
from ledger.memory.importing import ImportFact
from ledger.memory.placement import require_writable
from ledger.refusals import Conflict, Invalid, NotFound, Refusal
from ledger.screening.orders import REASONS, flags_of
from ledger.statuses import Status
from ledger.store.writer import Done
from projections.transfer.shapes import Batch, Result, Results

# Other callers' commands get their turn between slices.
_SLICE = 125
_FATES: dict[Fate, tuple[Status, str | None]] = {
    "there": ("unchanged", None),
    "removed": ("unchanged", "It was removed here, so it is not brought back."),
    "unresolved": ("missing", "A memory that it links is not here, or waits for a lead. Import again once it is."),
}


async def bring(visit: Visit, batch: Batch) -> Results:
    """The results are those of the facts, then the entities, then the links."""
    fields.within("records", len(batch.facts) + len(batch.entities) + len(batch.links), 0, limits.IMPORT_BATCH_MAX)
    collection = fields.line("collection", batch.collection, limits.SOURCE_MAX_CHARACTERS)
    require_writable(visit, visit.scope(batch.scope, "read"), imported=True)
    commands = [ImportFact(batch.scope, collection, fact, batch.review) for fact in batch.facts]
    results: list[Result] = []
    for start in range(0, len(commands), _SLICE):
        results += map(result_of, await _attempt(visit, commands[start : start + _SLICE], batch.dry_run))
    return Results(results + await _link(visit, replace(batch, collection=collection)))


async def _attempt(visit: Visit, commands: Sequence[Command], dry_run: bool) -> list[Done | Refusal]:
    """What is wrong with one record is its result. Anything else stops the import, which can then go on later."""
    found = await visit.attempt(commands, dry_run=dry_run)
    for each in found:
        if isinstance(each, Refusal) and not isinstance(each, Invalid | Conflict | NotFound):
            raise each
    return found


def result_of(done: Done | Refusal) -> Result:
    if isinstance(done, Refusal):
        return Result("failed", detail=str(done))
    flags = " ".join(REASONS[each] for each in done.proposal.flags) if done.proposal else None
    why = done.report if isinstance(done.report, str) else flags or None
    return Result(done.outcome.status, done.outcome.subject, done.outcome.proposal, why)


async def _link(visit: Visit, batch: Batch) -> list[Result]:
    is_shared = not visit.scope(batch.scope).owner
    items: list[EntityAsked | Relation] = [*batch.entities, *batch.links]
    checked = [_checked(each, is_shared) for each in items]
    entities = tuple(each for each in checked if isinstance(each, EntityAsked))
    links = tuple(each for each in checked if isinstance(each, Relation))
    results: list[Result] = []
    if entities or links:
        command = ImportLinks(batch.scope, batch.collection, entities, links, batch.review, fields.branch(batch.branch))
        [done] = await _attempt(visit, [command], batch.dry_run)
        if isinstance(done, Refusal) or not isinstance(done.report, Fates):
            results = [result_of(done)] * len((*entities, *links))
        else:
            new = Result(done.outcome.status, proposal=done.outcome.proposal)
            fates = (*done.report.entities, *done.report.links)
            results = [new if each == "new" else Result(_FATES[each][0], detail=_FATES[each][1]) for each in fates]
    rest = iter(results)
    return [each if isinstance(each, Result) else next(rest) for each in checked]


def _checked(item: EntityAsked | Relation, is_shared: bool) -> EntityAsked | Relation | Result:
    """One that screening flags would hold up all the others in one proposal, so it fails alone."""
    try:
        if isinstance(item, EntityAsked):
            text = entity_text((item := item.checked()).over(EntityText(item.name)))
        else:
            # A fact's id is no name, and is not stored.
            named = replace(item, **dict.fromkeys(item.facts, "fact")).checked()
            text = link_text(LinkText(named.source, named.relation, named.target))
            item = replace(named, **{end: getattr(item, end) for end in item.facts})
    except Refusal as refusal:
        return Result("failed", detail=str(refusal))
    flags = flags_of(text) if is_shared else ()
    return Result("failed", detail=" ".join(REASONS[each] for each in flags)) if flags else item
