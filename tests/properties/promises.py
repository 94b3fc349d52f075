"""The properties of isolation. Each takes a site and a history, and raises AssertionError if it is broken."""

import base64
import copy
import json
import re
from contextlib import suppress

import msgspec

from ledger.store import repair, tallies
from projections.recall.terms import terms
from projections.runner import upkeep
from tests.properties.auditing import Reads
from tests.properties.coding import work_stays_apart
from tests.properties.connections import connections_stay_apart
from tests.properties.driver import ON_PROPOSALS, play
from tests.properties.histories import NOT_CALLS, History
from tests.properties.model.world import CALLERS, HELD, PEOPLE
from tests.properties.probing import probes_tell_nothing
from tests.support.site import Refused, no_progress

_UUID = re.compile("[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|bot-[0-9a-f]{32}")
_ON_MEMORY = ("bring", "remember", "edit", "forget", "forget_key", "restore", "erase")


def reads_agree_with_the_model(site, history, tally=None, reads=Reads):
    for driver, model in zip(play(site, history, tally), history.models, strict=True):
        driver.team.catch_up()
        for who in CALLERS:
            reads(driver, model, who).everything()
        if reads is Reads:
            work_stays_apart(driver, model)
    connections_stay_apart(driver, model, None if reads is Reads else reads)
    probes_tell_nothing(driver)


def machines_are_told_nothing(site, history, tally=None):
    probes_tell_nothing(play(site, history, tally)[0])


def hidden_things_have_no_effect(site, history, tally=None, reads=Reads):
    model = history.models[0]
    whole = play(site, history, tally)[0]
    whole.team.catch_up()
    whole.glance()
    # People go first, since their apps' reads would add to the receipts that they see.
    callers = [who for who in CALLERS if model.signed_in(who)]
    callers = callers[len(model.memories) % 2 :: 2] if reads is Reads else [who for who in callers if not who[1]]
    answers = {who: _answers(whole, model, who, reads) for who in callers}
    for who in callers:
        steps = _seen_steps(model, who, [step for step in history.steps if step.account == 0])
        [reduced] = play(site, History(steps, [model]))
        reduced.team.catch_up()
        for without, with_hidden in zip(_answers(reduced, model, who, reads), answers[who], strict=True):
            assert without == with_hidden, (who, without, with_hidden)
        if tally is not None:
            tally["steps", "hidden"] += sum(step.account == 0 for step in history.steps) - len(steps)


def _seen_steps(model, who, steps):
    """A step that is left out may have started an app working for a client. Only that is kept of it."""
    memories, has_extra = _seen_memories(model, who), _concerns_extra(model, who, steps)

    def has_proposal(label):
        proposal = model.proposals[label]
        took_effect = proposal.state in ("approved", "erased") and proposal.memory in memories
        return model.sees_proposal(who, proposal) or took_effect or proposal.kind == "access"

    def narrowed(step):
        if step.kind != "revert" or not step.label:
            return step
        done = [(at, does) for at, does in step.label if (has_proposal(at) if does == "reject" else at in memories)]
        return step._replace(label=tuple(done))

    def is_seen(step):
        if step.status in ("refused", "missing", "needs_scope") or step.kind in NOT_CALLS:
            return False
        if step.status == "proposed" or step.kind in ON_PROPOSALS:
            return has_proposal(step.label)
        if step.kind == "revert":
            return bool(step.label)
        if step.kind in _ON_MEMORY:
            return step.label in memories
        if step.kind in ("save_resource", "remove_resource"):
            saved = next(
                each
                for each in steps
                if each.kind == "save_resource" and each.label == (step.label or step.arguments["id"])
            )
            return model.reads(who, saved.arguments["scope"])
        return step.kind != "request" and (has_extra or "extra" not in step.arguments.values())

    def entry(step):
        return step._replace(kind="touch", arguments={"scope": step.entered, "repo": None}, status="done")

    return [step if is_seen(step) else entry(step) for step in map(narrowed, steps) if is_seen(step) or step.entered]


def _seen_memories(model, who):
    """An app also cannot read what was forgotten. What a seen memory or proposal rests on has to stay."""
    seen = {
        at
        for at, each in model.memories.items()
        if model.reads(who, each.scope) and (who[1] is None or each.state in HELD or at in model.in_the_way)
    }
    for at, memory in model.memories.items():
        if model.reads(who, memory.scope):
            seen |= {each for text in memory.texts for id in text.supersedes for each in (at, id)}
    for proposal in model.proposals.values():
        source = model.memories.get(proposal.source)
        # All of a source's scope stays, since the source may have superseded others there.
        seen |= {at for at, each in model.memories.items() if source and each.scope == source.scope}
        if who[1] and model.sees_proposal(who, proposal):
            seen |= {at for at, each in model.memories.items() if each.scope == proposal.scope}
    return seen


def _concerns_extra(model, who, steps):
    """The one scope that a history may create is left out whole, for a caller who has nothing to do with it."""
    about = [step for step in steps if "extra" in step.arguments.values() and step.status != "refused"]
    simple = {"create_scope", "change_scope", "set_member", "remove_member", "remember", "forget_key"}
    is_tangled = any(
        step.kind not in simple or step.entered or who[0] in (*step.arguments.values(), step.who[0]) for step in about
    )
    is_source = any(model.memories[each.source].scope == "extra" for each in model.proposals.values() if each.source)
    return (
        is_tangled
        or is_source
        or "extra" not in model.scopes
        or model.knows(who, "extra")
        or model.above("extra")
        or model.wall("extra")
    )


def _answers(driver, model, who, reads):
    """All that the caller is told, reading everything and then trying to change what is hidden from it."""
    answers = reads(driver, model, who).everything()
    for door, reply, *refusal in answers:
        if door == "GET /usage" and not refusal:
            # It counts the caller's own calls, which are what was taken out. `Reads` ties it to the receipts.
            reply.clear()
        if door == "GET /receipts" and not refusal:
            # A call that gave nothing is on record for its own person, whichever scope it was about.
            reply["items"] = [each for each in reply["items"] if each["memories"]]
            # The parts of one call are in the order of their scopes' ids, which are random.
            reply["items"].sort(key=lambda each: (each["at"], each["scope"]))
    for label, memory in model.memories.items():
        if not (model.reads(who, memory.scope) or model.may_erase(who, label)) or (who[1] and memory.state not in HELD):
            for door, fields in (
                ("PATCH /memories/{id}", {"content": "changed"}),
                ("DELETE /memories/{id}", {}),
                ("POST /memories/{id}/restore", {}),
                ("POST /memories/{id}/erase", {"reason": "trying"}),
            ):
                try:
                    answers.append(driver.ask(who, door, id=driver.memories[label], **fields))
                except Refused as refusal:
                    answers.append((refusal.status, str(refusal)))
    # Ids are random, so they are numbered as they first appear. Auditors are allowed to see positions.
    numbers = {}
    text = re.sub(r', "position": \d+', "", json.dumps(answers))
    # A person's own token was last seen at its last call, whatever that was about.
    text = re.sub(r', "lastSeenAt": ("[^"]*"|null)', "", text)
    if who[1]:
        # An app is told that a memory was withdrawn, so `since` does move when one is forgotten.
        text = re.sub(r', "since": "[^"]*"', "", text)
    # The clock stands still during a revert, so its events, hidden ones too, are put a microsecond apart.
    text = re.sub(r'(?<="since": ")[\w-]{20,}', _to_the_millisecond, re.sub(r"(?<=:\d\d)\.000\d{3}(?=Z)", "", text))
    return json.loads(_UUID.sub(lambda match: f"id{numbers.setdefault(match[0], len(numbers))}", text))


def _to_the_millisecond(since):
    parts = msgspec.msgpack.decode(base64.urlsafe_b64decode(since[0] + "=="))
    return re.sub(r"\b(\d{13})\d{3}\b", r"\1", str(parts))


def late_workers_reveal_nothing(site, history, tally=None):
    """Workers catch up once, part of the way through. After that they go only as far as the `work` steps take them."""
    stop = len(history.steps) // 3 + sum(step.account for step in history.steps)
    for driver, model in zip(play(site, history, tally, stop), history.models, strict=True):
        for who in CALLERS:
            reads = Reads(driver, model, who, complete=False)
            reads.searches()
            reads.times()
            reads.scopes()
            reads.repos()
            reads.hooks()
            reads.audit()


def live_models_equal_a_rebuild(site, history, tally=None):
    for driver in play(site, history, tally):
        team = driver.team
        team.catch_up()
        assert site.run(repair.refold_heads(site.database, team.id, no_progress, mend=False)) == 0
        live, used = _live_rows(site, team.id), _usage(driver)
        for runner in site.runners:
            for name in runner.projections:
                assert site.run(upkeep.check(runner, team.id, name, no_progress)) == (team.count("events"), 0)
            site.run(upkeep.rebuild(runner, team.id, list(runner.projections), no_progress))
        assert _live_rows(site, team.id) == live
        assert team.count("audit_rows") == team.count("events")
        site.run(site.sealer.seal(team.account, with_receipts=True))
        assert site.run(tallies.recount(site.database, team.id, no_progress, mend=False)) == 0
        assert _usage(driver) == used


def _usage(driver):
    found = []
    for person in PEOPLE:
        with suppress(Refused):
            found += [driver.users[person, None].get(path) for path in ("/usage", "/neglected")]
    return found


def _live_rows(site, account):
    return {
        name: site.sql(
            f"""select to_jsonb(r) - 'generation' from daybook.{name}_rows r
            join daybook.generations g on g.id = generation
            where r.account = $1 and g.state = 'live' order by r.position""",
            account,
        )
        for runner in site.runners
        for name in runner.projections
    }


def erasure_leaves_no_text(site, history, read_log, tally=None):
    """Besides the history's own erasures, every other memory is erased at the end, with a rebuild half done."""
    drivers, model = play(site, history, tally), copy.deepcopy(history.models[0])
    driver, account = drivers[0], drivers[0].team.id
    driver.team.catch_up()
    driver.glance()
    driver.work(batch=driver.team.count("events") * 3 // 4, crash=False, rebuild=True)
    other = site.another(models=[site.search.models.embedder.name])
    for person in PEOPLE:
        with suppress(Refused):
            driver.users[person, None].at(other).found("heron")
    log = "select body from daybook.events where account = $1 order by position"
    before = site.sql(log, account)
    for label in list(model.memories)[::2]:
        for who in CALLERS:
            if model.apply("erase", who, {"id": label, "reason": "asked for"})[0] == "done":
                driver.ask(who, "POST /memories/{id}/erase", id=driver.memories[label], reason="asked for")
                break

    texts = [(each.state, text) for each in model.memories.values() for text in each.texts]
    texts += [(each.state, each.text) for each in model.proposals.values() if each.text]
    marks = [(state, mark) for state, text in texts for mark in re.findall(r"mark\d+x", text.content)]
    kept = {mark for state, mark in marks if state != "erased"}
    stored, logged, embedder = driver.team.everything_stored(), read_log(), site.search.models.embedder.ready
    cached = _cached(site, account) + _cached(other, account)
    other.close()
    contents = {mark: text.content for _, text in texts for mark in re.findall(r"mark\d+x", text.content)}
    for mark in {mark for _, mark in marks}:
        forms = (mark, mark.encode().hex(), terms(mark)[0].hash.to_bytes(8, "little").hex())
        assert any(form in stored for form in forms) == (mark in kept), mark
        assert mark not in logged
        forms = (*forms, embedder.embed(embedder.read(contents[mark])).tobytes().hex())
        assert mark in kept or not any(form in stored or form in cached for form in forms), mark
        if tally is not None:
            tally["marks", "kept" if mark in kept else "erased"] += 1
            tally["vectors", "cached"] += forms[-1] in cached
    assert site.sql(log, account)[: len(before)] == before
    assert site.run(repair.check_log(site.database, account, driver.team.count("events"), no_progress)) == 0


def _cached(site, account):
    """The terms and vectors that a server holds after one sweep, in hex."""
    site.run(site.search.shelves.sweep())
    shelves = [kept.shelf for kept in site.search.shelves._kept.values() if kept.account.id == account]
    arrays = [array for shelf in shelves for array in (shelf.vectors, *(run.hashes for run in shelf.postings.runs))]
    return " ".join(array.tobytes().hex() for array in arrays)
